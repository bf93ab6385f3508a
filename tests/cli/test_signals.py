"""A signal ends the program, and leaves the files as they were."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from program import PROGRAM, report, save_table, write

ROWS = b"x,y\n" + b"1,2\n3,5\n4,4\n" * 1000


def start(*arguments, number):
    return subprocess.Popen(
        [PROGRAM, *arguments],
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": ".", "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # noqa: PLW1509
    )


def feed_until(child, happened):
    """The pipe stays open, so the command cannot finish."""
    child.stdin.write(ROWS)
    deadline = time.monotonic() + 60
    while not happened():
        assert child.poll() is None and time.monotonic() < deadline
        child.stdin.write(ROWS[4:] * 20)
        child.stdin.flush()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_draft_goes_and_the_old_output_stays(number):
    report(
        "fit",
        save_table("t.csv", x=np.arange(4), y=[1, 2, 4, 4]),
        "--target",
        "y",
        "--save",
        "m.json",
    )
    write("out.csv", "old")
    with start("predict", "m.json", "-", "-o", "out.csv", number=number) as child:
        feed_until(child, lambda: len(os.listdir()) > 3)
        child.send_signal(number)
        assert child.wait(60) == -number
    assert sorted(os.listdir()) == ["m.json", "out.csv", "t.csv"]
    assert Path("out.csv").read_text() == "old"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_no_copy_of_a_pipe_stays(number):
    with start("fit", "-", "--target", "y", "--robust", "--save", "m.json", number=number) as child:

        def is_spooling():
            links = Path(f"/proc/{child.pid}/fd").iterdir()
            return any("/sketchfit-" in os.path.realpath(link) for link in links)

        feed_until(child, is_spooling)
        child.send_signal(number)
        assert child.wait(60) == -number
    assert not os.listdir()
