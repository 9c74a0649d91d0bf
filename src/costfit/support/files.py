"""Output that is written whole or not at all."""

import errno
import os
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from costfit.errors import CostfitError


def check_output(path: str | os.PathLike[str], inputs: Iterable[object], names: Iterable[str] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input.

    With `names`, the path is a folder that will hold those files. Inputs that are not paths are ignored.
    """
    path = Path(path)
    sources = [Path(source) for source in inputs if isinstance(source, str | os.PathLike)]
    with explaining_failure(path):
        for file in [path / name for name in names] or [path]:
            if any(_is_part_of(file, source) for source in sources):
                raise CostfitError(f"{file} is an input of this run. Choose another place with --out.")
            _check_writable(file)


def write_together(folder: str | Path, texts: Mapping[str, str]) -> None:
    """Write files that belong together: at every moment the folder shows all the old ones or all the new.

    Other files in the folder stay, and writers take turns. Where links are refused, as on Windows, some
    files are absent for a moment, but old and new are never seen together.
    """
    folder = Path(folder)
    check_output(folder, (), texts)
    with _staging(folder, folder) as stage:
        (stage / "new").mkdir()
        for name, text in texts.items():
            with _synced(stage / "new" / name, folder / name) as file:
                file.write(text.encode(errors="replace"))
        with _turn(folder), _signals_delayed():
            _swap(stage, folder, list(texts))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended without an error."""
    check_output(path, ())
    if path.exists() and not path.is_file():  # a pipe or a device must be written to, not replaced
        with explaining_failure(path), path.open("wb") as stream:
            yield stream
        return
    real = path.resolve()
    with _staging(real.parent, path) as stage:
        with _synced(stage / real.name, real) as file:
            yield file
        (stage / real.name).replace(real)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """A folder for Parquet files that takes the place of `path` once the block has ended without an error."""
    real = path.resolve()
    with explaining_failure(path):
        earlier = list(real.iterdir()) if real.is_dir() else []
    if real.is_file() or any(file.suffix != ".parquet" or file.is_dir() for file in earlier):
        raise CostfitError(f"{path} holds more than earlier Parquet output. Choose another place with --out.")
    with _staging(real.parent, path) as stage:
        (stage / "new").mkdir()
        yield stage / "new"
        with _turn(real.parent), _signals_delayed():
            _exchange({real: stage / "new"}, stage / "old")


def _swap(stage: Path, folder: Path, names: list[str]) -> None:
    """Change several files in one step, although a rename changes only one.

    Each name first becomes a link to its old content by way of one shared link. Turning that link to the
    new files changes them all at once. Then real files take the links' places again.
    """
    old, shown = stage / "old", stage / "shown"
    try:
        old.mkdir()
        shown.symlink_to("old", target_is_directory=True)
        _point(shown, Path("old"), stage)  # Windows may make such a link, yet refuse to replace it
        for name in names:
            if (folder / name).exists():
                (old / name).hardlink_to((folder / name).resolve())
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        return _exchange({folder / name: stage / "new" / name for name in names}, stage / "earlier")
    try:
        for name in names:
            _point(folder / name, Path(stage.name, "shown", name), stage)
        _point(shown, Path("new"), stage)
    finally:
        try:
            for name in names:
                if not (folder / name).is_symlink() or stage.name not in (folder / name).readlink().parts:
                    continue
                if (shown / name).exists():
                    (shown / name).replace(folder / name)
                else:
                    (folder / name).unlink()
        except OSError as error:
            raise _Stranded(error, shown.resolve()) from error
    return None


def _point(link: Path, destination: Path, stage: Path) -> None:
    (stage / "link").symlink_to(destination)
    (stage / "link").replace(link)


def _exchange(new: Mapping[Path, Path], aside: Path) -> None:
    """Without links: move all that is old aside, then the new into its places. A failure undoes each move."""
    aside.mkdir()
    earlier = [place for place in new if os.path.lexists(place)]
    for place in earlier:
        if place.is_file():
            place.replace(place)  # refused for a file that is open on Windows, before anything has moved
    moves = [(place, aside / place.name) for place in earlier] + [(file, to) for to, file in new.items()]
    for done, (source, destination) in enumerate(moves):
        try:
            source.replace(destination)
        except OSError as error:
            try:
                for origin, moved in reversed(moves[:done]):
                    moved.replace(origin)
            except OSError:
                raise _Stranded(error, aside) from error
            raise


class _Stranded(CostfitError):
    """A swap could be neither finished nor undone, so its hidden folder must stay."""

    def __init__(self, cause: OSError, place: Path) -> None:
        super().__init__(
            f"The output could not be put in place: {cause.strerror or cause}. Mend that, and run again. "
            f"Until then keep {place}, which holds files of the last whole output."
        )


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    """Wait until no other thread or process is changing the folder. A writer that dies frees the lock."""
    from filelock import FileLock

    file = folder / ".costfit-lock"
    with FileLock(file):
        try:
            yield
        finally:
            # A waiter that then locks the deleted file tries again. On Windows, filelock does the deleting.
            with suppress(OSError):
                file.unlink()


@contextmanager
def _staging(folder: Path, output: Path) -> Iterator[Path]:
    """A hidden folder on the output's own disk, where a rename is atomic."""
    with explaining_failure(output):
        folder.mkdir(parents=True, exist_ok=True)
        # Not by mkdtemp: on Windows its folder is for the owner alone, and files moved out of it stay so.
        (stage := folder / f".costfit-{uuid4().hex[:12]}").mkdir()
        try:
            yield stage
        except BaseException as error:
            # Ctrl-C that was held back during the swap arrives on top of the swap's own error.
            if not isinstance(error, _Stranded) and not isinstance(error.__context__, _Stranded):
                shutil.rmtree(stage, ignore_errors=True)
            raise
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def _synced(path: Path, earlier: Path) -> Iterator[BinaryIO]:
    """A new file that is as private as the one it will replace, before it holds anything."""
    with path.open("wb") as file:
        with suppress(FileNotFoundError):
            shutil.copymode(earlier, path)
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _signals_delayed() -> Iterator[None]:
    """Let Ctrl-C and a request to stop wait until the block has ended."""
    caught: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()  # handlers can be set only there
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if in_main and signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


@contextmanager
def explaining_failure(output: object) -> Iterator[None]:
    """Turn a full disk and its like into a message. A reader that has left, as `head` does, is no fault."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        hint = " Another program may have it open." if isinstance(error, PermissionError) else ""
        raise CostfitError(
            f"{output} could not be written: {error.strerror or error}.{hint} "
            "Mend that, or choose another place with --out."
        ) from error


def _is_part_of(file: Path, source: Path) -> bool:
    if source.is_dir():  # the next run would read a new Parquet file there as more rows
        return file.suffix.lower() == ".parquet" and file.resolve().is_relative_to(source.resolve())
    return file.is_file() and source.exists() and file.samefile(source)


def _check_writable(file: Path) -> None:
    if file.is_dir():
        raise CostfitError(f"{file} is a folder, where a file is to be written. Choose another --out.")
    if file.exists() and not file.is_file():
        return
    parent = next(parent for parent in file.absolute().parents if parent.exists())
    if not parent.is_dir():
        raise CostfitError(f"{parent} is a file, where a folder is needed. Choose another --out.")
    if not os.access(parent, os.W_OK | os.X_OK):
        raise CostfitError(f"{parent} cannot be written to. Choose another place with --out.")
