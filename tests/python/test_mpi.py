"""`comm=`. One mpirun takes all the cases, which are in mpi_cases.py."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sketchfit
from sketchfit._native import LIBRARIES

HERE = Path(__file__).parent


def test_three_ranks_agree_with_one_process():
    pytest.importorskip("mpi4py")
    if not (LIBRARIES / "libsketchfit-mpi.so.0").is_file():
        pytest.skip("built without MPI")
    program = [sys.executable, "-B", "-m", "mpi4py", HERE / "mpi_cases.py"]
    done = subprocess.run(
        [HERE / "../mpi/launch", "3", *program], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("passed") == 3


def test_comm_must_be_a_communicator():
    with pytest.raises(ValueError, match="intracommunicator"):
        sketchfit.lstsq(np.eye(2), np.ones(2), comm=4)
