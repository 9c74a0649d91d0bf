"""Running a few lines of R on NumPy arrays. The environment variable RSCRIPT names its Rscript."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")


def has_package(name: str) -> bool:
    try:
        return not subprocess.run([RSCRIPT, "-e", f"library({name})"], capture_output=True).returncode
    except FileNotFoundError:
        return False


def run_r(code: str, **inputs: object) -> np.ndarray:
    """The code finds each input as a vector, matrices by column, and leaves numbers in `answer`."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for name, values in inputs.items():
            vector = np.asarray(values, float).ravel(order="F")
            vector.tofile(Path(folder, name))
            lines.append(f'{name} <- readBin("{name}", numeric(), {len(vector)})')
        Path(folder, "job.R").write_text("\n".join([*lines, code, 'writeBin(answer, "answer")']))
        subprocess.run([RSCRIPT, "job.R"], cwd=folder, check=True)
        return np.fromfile(Path(folder, "answer"))
