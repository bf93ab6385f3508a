"""The program under mpirun."""

import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import (
    PROGRAM,
    ROOT,
    assert_close,
    lapack,
    random_problem,
    report,
    run,
    save,
    standard_errors,
    write,
)

HAS_MPI = any((Path(PROGRAM).parent / "../lib").glob("libsketchfit-mpi.so*"))
needs_mpi = pytest.mark.skipif(not HAS_MPI, reason="built without MPI")


def launch(ranks, *command, status=0):
    done = subprocess.run(
        [ROOT / "tests/mpi/launch", str(ranks), *map(str, command)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == status, done.stderr
    return done


def together(ranks, *arguments):
    """Only one JSON object may be printed."""
    return json.loads(launch(ranks, PROGRAM, "solve", *arguments, "--json").stdout)


def refused_once(ranks, *command, saying):
    done = launch(ranks, *command, status=2)
    assert done.stdout == "" and done.stderr.count("sketchfit: ") == 1 and saying in done.stderr


@needs_mpi
def test_three_ranks_split_the_files():
    a, b, w = random_problem(1001, 5)
    files = save("a", a), save("b", b), "--weights", save("w", w)
    found = together(3, *files, "--statistics", "--check", "-o", "x.npy")
    assert (found["ranks"], found["rows"], found["status"]) == (3, 1001, "ok")
    assert_close(np.load("x.npy"), lapack(a, b, w))
    assert_close(found["standard_errors"], standard_errors(a, b, w))


@needs_mpi
def test_other_formats_and_a_sample_match_one_process():
    a, b, w = random_problem(600, 4)
    save("a", np.asfortranarray((100 * a).astype(">i2")))
    np.savetxt("b.csv", np.c_[b, -b], delimiter=",")
    write("w.npy.gz", gzip.compress(Path(save("w", w)).read_bytes()))
    options = "a.npy", "b.csv", "--weights", "w.npy.gz", "--method=sample", "--count=60"
    found, alone = together(4, *options), report("solve", *options)
    assert found["method"] == "sample"
    assert_close(found["x"], alone["x"])
    assert_close(found["residual_norm"], alone["residual_norm"])


@needs_mpi
def test_each_rank_streams_its_rows_beyond_the_memory_limit():
    a, b, w = random_problem(100_003, 4)
    files = save("a", np.asfortranarray(a)), save("b", b), "--weights", save("w", w)
    found = together(3, *files, "--memory=2M", "--ridge=50")
    assert (found["streamed"], found["ranks"], found["rows"]) == (True, 3, 100_003)
    assert_close(found["x"], lapack(a, b, w, ridge=50))
    b[99_000] = np.inf
    save("b", b)
    refused_once(2, PROGRAM, "solve", *files, "--memory=2M", saying="b.npy: entry [99000]")


@needs_mpi
def test_ranks_may_outnumber_the_rows():
    a, b, w = (values.astype(np.float32) for values in random_problem(2, 3))
    found = together(4, save("a", a), save("b", b), "--weights", save("w", w))
    assert_close(found["x"], lapack(a.astype(float), b, w), 1e-5)


@needs_mpi
def test_a_bad_entry_on_one_rank_is_named_and_spares_the_old_output():
    a, b, _ = random_problem(90, 3)
    a[70, 1] = np.nan
    write("x.npy", "old")
    command = PROGRAM, "solve", save("a", a), save("b", b), "-o", "x.npy"
    refused_once(3, *command, saying="a.npy: entry [70, 1] is NaN")
    assert Path("x.npy").read_text() == "old"


@needs_mpi
@pytest.mark.parametrize(
    "arguments, saying",
    [
        ("solve a$OMPI_COMM_WORLD_RANK.npy b.npy", "rank 1 has A from a1.npy"),
        ("solve - b.npy", "standard input is a stream"),
        ("solve batch.npy a0.npy", "this is a batch"),
        ("solve sparse.mtx b.npy", "cannot share a sparse A"),
        ("leverage a0.npy -o scores.npy", "only `solve`"),
    ],
)
def test_what_ranks_cannot_share_is_refused(arguments, saying):
    a, b, _ = random_problem(9, 3)
    save("a0", a), save("a1", -a), save("b", b), save("batch", np.ones((9, 3, 2)))
    write("sparse.mtx", "%%MatrixMarket matrix coordinate real general\n9 3 1\n1 1 2.0\n")
    refused_once(2, "sh", "-c", f'exec "$0" {arguments}', PROGRAM, saying=saying)
    assert not Path("scores.npy").exists()


def test_a_rank_can_be_told_to_work_alone():
    a, b, _ = random_problem(9, 3)
    launched = {"OMPI_COMM_WORLD_SIZE": "2", "SKETCHFIT_MPI": "0"}
    found = report("solve", save("a", a), save("b", b), env=launched)
    assert "ranks" not in found
    assert_close(found["x"], lapack(a, b))


def test_a_plain_run_does_not_load_mpi():
    a, b, _ = random_problem(9, 3)
    loaded = run(
        "solve", save("a", a), save("b", b), env={"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "ld"}
    )
    trace = "".join(path.read_text() for path in Path().glob("ld.*"))
    assert loaded.stdout and "libsketchfit.so" in trace and "libmpi" not in trace
