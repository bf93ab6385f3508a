"""`solve` on data beyond --memory, and its checkpoints."""

import gzip
import io
import os
import pty
import resource
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from program import (
    PROGRAM,
    assert_close,
    lapack,
    random_problem,
    refused,
    report,
    run,
    save,
    solve,
    standard_errors,
    write,
)

SMALL = "--memory", "1M"
ROWS = 30011
CHECKPOINT = "--checkpoint", "run.skf"


def npy_bytes(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def text_bytes(values):
    rows = values.reshape(len(values), -1).tolist()
    return "".join(",".join(map(repr, row)) + "\n" for row in rows).encode()


def packed(content):
    return gzip.compress(content, compresslevel=1)


@pytest.fixture(scope="module")
def tall():
    return random_problem(ROWS, 5)


FORMS = {
    "plain": npy_bytes,
    "fortran": lambda values: npy_bytes(np.asfortranarray(values)),
    "swapped": lambda values: npy_bytes(values.astype(">f8")),
    "packed": lambda values: packed(npy_bytes(values)),
    "packed fortran": lambda values: packed(npy_bytes(np.asfortranarray(values))),
    "text": text_bytes,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_from_a_file_and_a_pipe(tall, form):
    a, b, weights = tall
    content = FORMS[form](a)
    rest = write("b", FORMS[form](b)), "--weights", save("w", weights), "--statistics", *SMALL
    for source, stdin in (write("a", content), b""), ("-", content):
        found = report("solve", source, *rest, stdin=stdin)
        assert found["streamed"] and (found["rows"], found["reads"]) == (ROWS, 1)
        assert_close(found["x"], lapack(a, b, weights))
        assert_close(found["standard_errors"], standard_errors(a, b, weights))


def test_one_writer_may_fill_named_pipes_in_turn(tall):
    def fill():
        for name, values in zip("abw", tall):
            write(name, npy_bytes(values))

    for name in "abw":
        os.mkfifo(name)
    threading.Thread(target=fill, daemon=True).start()
    assert_close(report("solve", "a", "b", "--weights", "w")["x"], lapack(*tall))


def test_options_and_types_give_what_they_do_in_memory(tall):
    a, b, _ = tall
    deficient = np.column_stack([a, a[:, 0]])
    cases = [
        (a, np.column_stack([b, b**2]), "--intercept", "--ridge=5000"),
        (deficient, b, "--method=qr"),
        ((100 * deficient).astype(np.int16), b.astype(np.complex64)),
    ]
    for case in cases:
        whole, found = solve(*case), solve(*case, *SMALL)
        assert found.pop("streamed") and found.keys() == whole.keys()
        for key in "status", "rows", "cols", "rank", "residual_df", "method":
            assert found[key] == whole[key]
        for key in "x", "residual_norm":
            assert_close(found[key], whole[key], 1e-6 if case[0].dtype == np.int16 else 1e-12)
    assert solve(a, b, "--method=sketch", *SMALL)["method"] == "exact"


def test_what_needs_all_the_rows(tall):
    a, b, _ = tall
    assert "streamed" not in solve(a, b, "--check", *SMALL)
    saying = "--check needs all the rows"
    refused("solve", "-", "b.npy", "--check", *SMALL, stdin=npy_bytes(a), saying=saying)
    refused("solve", "a.npy", "b.npy", "--check", *CHECKPOINT, saying="cannot go with --check")


def test_text_leaves_room_for_its_pieces(tall):
    a, b = tall[0][:15000], tall[1][:15000]
    files = write("a", text_bytes(a)), write("b", text_bytes(b)), *SMALL
    streamed, held = report("solve", *files), report("solve", *files, "--check")
    assert streamed["streamed"] and "streamed" not in held
    for found in streamed, held:
        assert_close(found["x"], lapack(a, b))


def test_faults_far_into_the_data_are_placed(tall):
    a, b, weights = (array.copy() for array in tall)
    good, sides = npy_bytes(a), save("b", b)
    refused("solve", "-", sides, *SMALL, stdin=good[:-8], saying="truncated")
    refused("solve", "-", sides, *SMALL, stdin=good + b"x", saying="more data")
    refused("solve", "-", sides, *SMALL, stdin=packed(good)[:-4], saying="gzip file is truncated")
    text = text_bytes(a.round(2))
    save("short", b[:-1])
    saying = f"short.npy ends after {ROWS - 1} rows, but standard input has more"
    refused("solve", "-", "short.npy", *CHECKPOINT, *SMALL, stdin=text, saying=saying)
    refused("solve", "-", sides, *SMALL, stdin=text + b"1,2,,4,5\n" + text, saying="do not match")
    weights[29000] = -1
    arguments = "solve", save("a", a), sides, "--weights", save("w", weights), *SMALL
    refused(*arguments, saying="w.npy: weight [29000] is negative")
    a[25000, 3] = np.nan
    refused("solve", save("a", np.asfortranarray(a)), sides, *SMALL, saying="[25000, 3] is NaN")
    refused("solve", "-", sides, *SMALL, stdin=text_bytes(a), saying="line 25001, column 4")


@pytest.mark.parametrize("form", ["plain", "fortran", "packed"])
def test_a_batch_in_pieces(form):
    a, b, weights = random_problem(12, 3, 4000)
    a[3100, :, 2] = a[3100, :, 0]
    b[2900, 7] = np.inf
    files = write("a", FORMS[form](a)), write("b", FORMS[form](b))
    given = save("w", weights) if form == "plain" else write("w", text_bytes(weights[0]))
    arguments = "solve", *files, "--weights", given, "--statistics", "--intercept"
    whole, found = report(*arguments, status=1), report(*arguments, *SMALL, status=1)
    assert found.pop("streamed") and found.keys() == whole.keys()
    for key in "status", "rank", "cols", "members", "members_deficient", "members_failed":
        assert found[key] == whole[key]
    for key in "x", "standard_errors", "residual_norm":
        assert_close(found[key], np.array(whole[key], float))
    message = run(*arguments, *SMALL, status=1).stderr
    assert "1 of 4000 members failed: b: entry [2900, 7] is infinite" in message


@pytest.mark.parametrize("dtype", ["<f8", ">f8"])
def test_long_columns_of_a_batch_are_mapped_apart(dtype):
    a, b, _ = random_problem(3, 1, 100003)
    files = save("a", a), save("b", np.asfortranarray(b, dtype))
    assert "streamed" in run("solve", *files, "--memory=4M", "-o", "x.npy").stdout
    assert_close(np.load("x.npy"), (a.T * b.T).sum(1).T / (a**2).sum(1))


def start_on_pipe(*arguments, **options):
    command = [PROGRAM, "solve", "-", *arguments, *SMALL]
    env = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    return subprocess.Popen(command, env=env, **pipes, **options)


@pytest.mark.parametrize("form", ["plain", "text"])
def test_a_killed_run_resumes(tall, form):
    a, b, _ = tall
    content = FORMS[form](a)
    with start_on_pipe(save("b", b), *CHECKPOINT, "--save-every=1e-9") as child:
        child.stdin.write(content[: len(content) * 9 // 10])
        child.stdin.flush()
        deadline = time.monotonic() + 30
        while not Path("run.skf").exists() and time.monotonic() < deadline:
            time.sleep(0.002)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    other = a.copy()
    other[100, 1] += 1
    arguments = "solve", "-", "b.npy", *CHECKPOINT
    refused(*arguments, stdin=FORMS[form](other), saying="rows of other input: standard input")
    done = run(*arguments, "-o", "x.npy", "--memory=3M", stdin=content)
    assert 0 < int(done.stderr.split("after ")[1].split()[0]) < ROWS
    assert_close(np.load("x.npy"), lapack(a, b))


def test_a_checkpoint_belongs_to_its_input(tall):
    a, b, weights = tall
    arguments = "solve", save("a", np.asfortranarray(a)), save("b", b), *CHECKPOINT
    run(*arguments)
    kept = Path("run.skf").read_bytes()
    assert f"after {ROWS} rows" in run(*arguments).stderr
    assert_close(report(*arguments, "--ridge=900")["x"], lapack(a, b, ridge=900))
    refused(*arguments, "--intercept", saying="differs in --intercept")
    refused(*arguments, "--weights", save("w", weights), saying="differs in --weights")
    refused(*arguments[:-1], "b.npy", saying="b.npy is not a saved accumulator")
    refused(*arguments[:-1], write("cut", kept[:-1]), saying="cut is damaged")
    refused(*arguments[:-1], "absent/run.skf", saying="cannot write it")
    written = os.stat("b.npy").st_mtime_ns
    os.utime("b.npy", ns=(written, written + 10**9))
    refused(*arguments, saying="b.npy is not the same")
    os.utime(save("b", -b), ns=(written, written))
    refused(*arguments, saying="b.npy is not the same")
    assert Path("run.skf").read_bytes() == kept


def test_a_full_disk_leaves_the_checkpoint_whole():
    a, b, _ = random_problem(60, 4)
    arguments = "solve", "a", "b", *CHECKPOINT

    def grow_to(rows):
        write("a", text_bytes(a[:rows]))
        write("b", text_bytes(b[:rows]))

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    grow_to(40)
    run(*arguments)
    kept = Path("run.skf").read_bytes()
    grow_to(60)
    assert "run.skf: cannot write it" in run(*arguments, status=1, preexec_fn=fill_disk).stderr
    assert Path("run.skf").read_bytes() == kept and sorted(os.listdir()) == ["a", "b", "run.skf"]
    assert_close(report(*arguments)["x"], lapack(a, b))


def test_progress_is_shown_only_on_a_terminal(tall):
    a, b, _ = tall
    content = npy_bytes(a)
    assert run("solve", "-", save("b", b), *SMALL, stdin=content).stderr == ""
    terminal, screen = pty.openpty()
    with start_on_pipe("b.npy", stderr=screen) as child:
        child.stdin.write(content[:600000])
        child.stdin.flush()
        time.sleep(0.3)  # the bar waits for a quarter of a second
        child.stdin.write(content[600000:])
    os.close(screen)
    shown = os.read(terminal, 4096).decode()
    os.close(terminal)
    assert child.returncode == 0 and "[###" in shown and "rows" in shown
    assert shown.endswith("\r\x1b[K")
