"""The time left follows the pace of a job, on a clock that the tests set."""

from functools import partial

from costfit.cli import terminal
from costfit.support.progress import TimeLeft, announce_compiling


def shown(steps):
    """The estimate after each of equal steps, which take these seconds."""
    now, found = 0.0, []
    left = TimeLeft(lambda: now)
    for number, seconds in enumerate(steps, 1):
        now += seconds
        left.record(number / len(steps))
        found.append(str(left))
    return found


def test_a_steady_job_counts_down_once_there_is_enough_to_go_on():
    found = shown([3] * 100)
    assert (found[10], found[19], found[79], found[99]) == ("", "about 4 min left", "about 60 s left", "")


def test_a_short_job_shows_nothing():
    assert not any(shown([0.12] * 100))


def test_a_slow_start_does_not_count():
    assert shown([600] + [1] * 99)[49] == "about 50 s left"


def test_a_leap_in_the_share_moves_the_estimate_gradually():
    found = shown([6] * 30 + [0.01] * 20 + [6] * 50)
    assert found[29] == found[49] == "about 7 min left"
    assert found[69] == "about 2 min left"


def test_a_log_gives_the_time_left_now_and_then_and_leaves_out_compiling(monkeypatch, capsys):
    now = 0.0
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now)
    monkeypatch.setattr(terminal, "TimeLeft", partial(TimeLeft, lambda: now))
    with terminal.progress_bar() as progress:
        for step in range(11):
            if step == 3:
                announce_compiling()
                announce_compiling()
                now += 500
            progress("Tuning", step / 10)
            now += 10
    assert capsys.readouterr().err.splitlines() == [
        "Tuning...",
        "Compiling the solvers. This happens once.",
        "Tuning... about 60 s left",
        "Tuning... about 30 s left",
    ]
