"""sketchfit run"""

import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest
from program import (
    assert_close,
    lapack,
    random_problem,
    refused,
    report,
    run,
    save,
    standard_errors,
    write,
)

FILES = {"a": "a.npy", "b": "b.npy"}


def job_file(*jobs, path="jobs.json", **defaults):
    return write(path, json.dumps({"version": 1, "defaults": FILES | defaults, "jobs": jobs}))


@pytest.fixture
def data():
    a, b, w = random_problem(2000, 3)
    b += a @ [1, 2, 3]
    save("a", a), save("b", b), save("w", w)
    return a, b, w


def test_every_scheme_is_near_the_fit_and_reports_its_true_residual(data):
    a, b, w = data
    jobs = [
        {"count": 200},
        {"count": 200, "scores": "leverage", "score_target": True},
        {"count": 200, "scores": "approximate", "scheme": "bernoulli"},
        {"count": 200, "scores": "w.npy", "fixed": 50},
        {"count": 50, "scores": "norm", "block_rows": 4},
        {"levels": [[20, 20], [480, 80], [1500, 100]]},
    ]
    found = report("run", job_file(*jobs, weights="w.npy", replicates=100), "--check")["jobs"]
    assert len(found) == len(jobs)
    for result in found:
        assert (result["status"], result["used"]) == ("ok", 100)
        assert result["drawn_rows"] == pytest.approx(200, abs=6)
        assert result["check_backward_error"] < 1e-14
        assert_close(result["residual_norm"], np.sqrt(w @ (b - a @ result["x"]) ** 2))
        assert np.all(np.abs(result["x"] - lapack(a, b, w)) < np.array(result["deviations"]) / 2)


@pytest.mark.parametrize("scores", ["leverage", "norm"])
@pytest.mark.parametrize("scheme", ["iid", "bernoulli"])
def test_a_group_of_zero_rows_is_left_out(data, scores, scheme):
    a, b, w = data
    w[60:] = 0
    jobs = {"count": 100, "fixed": 60}, {"levels": [[60, 60], [940, 20], [1000, 20]]}
    path = job_file(*jobs, weights=save("w", w), scores=scores, scheme=scheme, replicates=5)
    for result in report("run", path, "--check")["jobs"]:
        assert (result["status"], result["drawn_rows"]) == ("ok", 60)
        assert_close(result["x"], lapack(a, b, w))


@pytest.mark.parametrize(("ridge", "status"), [(0, "rank_deficient"), (1, "ok")])
def test_a_job_of_zero_rows_has_the_answer_zero(data, ridge, status):
    job = {"count": 100, "scores": "leverage", "ridge": ridge}
    path = job_file(job, weights=save("w", np.zeros(2000)))
    (result,) = report("run", path, "--check")["jobs"]
    assert (result["status"], result["x"]) == (status, [0, 0, 0])


def test_groups_over_different_files_are_stacked(data):
    a, b, _ = data
    other = random_problem(40, 3)
    names = dict(zip(["a", "b", "weights"], map(save, "cde", other)))
    np.savetxt("c.csv", other[0], delimiter=",")
    job = {
        "scheme": "every",
        "ridge": 5,
        "groups": [{}, names | {"a": "c.csv"}],
        "distortion": True,
    }
    (result,) = report("run", job_file(job))["jobs"]
    weights = np.concatenate([np.ones(2000), other[2]])
    wanted = lapack(np.vstack([a, other[0]]), np.concatenate([b, other[1]]), weights, ridge=5)
    assert_close(result["x"], wanted)
    assert result["distortion"] < 1e-13 and "lower" not in result


@pytest.mark.parametrize(
    ("job", "scale"),
    [
        ({"scheme": "bootstrap"}, 1),
        ({"scheme": "bootstrap", "count": 500}, 0.5),
        ({"scheme": "subsample", "count": 400}, 0.5),
    ],
)
def test_the_spread_of_the_data(data, job, scale):
    a, b, _ = data
    path = job_file(job | {"replicates": 1000, "confidence": 0.9, "each": "each.npy"})
    (result,) = report("run", path)["jobs"]
    each, x = np.load("each.npy"), lapack(a, b)
    assert_close(result["x"], x)
    assert_close(result["mean"], each.mean(axis=0))
    assert_close(result["deviations"], scale * each.std(axis=0, ddof=1))
    assert_close(
        [result["lower"], result["upper"]],
        x + scale * (np.quantile(each, [0.05, 0.95], axis=0) - x),
    )
    assert result["deviations"] == pytest.approx(standard_errors(a, b, np.ones(2000)), rel=0.12)


def test_complex_single_precision_and_several_targets(data):
    a = (data[0] + 1j * data[0][::-1]).astype(np.complex64)
    b = np.column_stack(data[1:]).astype(np.float32)
    save("a", a), save("b", b)
    (result,) = report("run", job_file({"scheme": "every", "each": "each.npy"}))["jobs"]
    assert_close(np.array(result["x"]) @ [1, 1j], lapack(a, b), 1e-5)
    assert (np.load("each.npy").shape, np.load("each.npy").dtype) == ((1, 3, 2), np.complex64)


def test_seeds(data):
    path = job_file({"seed": 5}, {}, count=50)
    first, second = (job["x"] for job in report("run", path)["jobs"])
    assert first != second
    assert [job["x"] for job in report("run", path, "--seed", 5)["jobs"]] == [first, first]


def test_paths_start_at_the_job_file_and_each_file_is_read_once(data):
    os.mkdir("folder")
    os.mkfifo("folder/pipe")
    content = Path("a.npy").read_bytes()
    threading.Thread(target=write, args=("folder/pipe", content), daemon=True).start()
    jobs = [{"a": "pipe"}, {"a": "../folder/pipe"}]
    path = job_file(*jobs, path="folder/jobs.json", b="../b.npy", count=50, scores="leverage")
    first, second = report("run", path)["jobs"]
    assert first["x"] == second["x"] and first["reads"] > second["reads"] == 1


def test_lost_rank_is_announced_and_left_out(data):
    a = data[0].copy()
    a[1:, 2] = 0
    save("a", a)
    done = run("run", job_file({"count": 1000, "replicates": 40, "each": "x.npy"}), "--json")
    (result,), each = json.loads(done.stdout)["jobs"], np.load("x.npy")
    assert 0 < result["lost_rank"] == np.isnan(each[:, 0]).sum() == 40 - result["used"]
    assert_close(result["x"], np.nanmean(each, axis=0))
    assert "left out" in done.stderr


def test_bad_jobs_do_not_stop_the_rest(data):
    negative, missing = data[2].copy(), data[2].copy()
    negative[7], missing[9] = -1, np.nan
    bad = {
        "absent.npy": {"a": "absent.npy"},
        "scores[7] is -1": {"scores": save("negative", negative)},
        "scores[9] is nan": {"scores": save("missing", missing)},
        "scores": {"scores": save("zeros", np.zeros(2000))},
        "B[9, 0]": {"b": "missing.npy"},
        "levels do not add up": {"levels": [[1000, 10], [999, 10]]},
        "groups[1]: the shapes": {"groups": [{}, {"b": save("short", np.ones(5))}]},
        "block_rows is 3": {"block_rows": 3},
        "fixed is 60": {"fixed": 60},
        "x.bin": {"each": "x.bin"},
    }
    path = job_file({"name": "good"}, *bad.values(), {}, count=50)
    first, *failed, last = report("run", path, status=1)["jobs"]
    assert first["status"] == "ok" and first["x"] == last["x"]
    for words, result in zip(bad, failed, strict=True):
        assert result["status"] != "ok" and words in result["message"]
    done = run("run", path, status=1)
    assert "good" in done.stdout and f"{first['x'][2]:.7g}" in done.stdout
    assert "10 of 12 jobs failed, first jobs[1]" in done.stderr


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"cuont": 5}, "jobs[1].cuont is an unknown key; did you mean count?"),
        ({"count": 2.5}, "jobs[1].count must be a whole number above 0, not 2.5"),
        ({"count": 5, "replicates": 1e9}, "jobs[1].replicates must be a whole number from 1 to"),
        ({"count": 5, "scores": "levrage"}, "jobs[1].scores must be uniform, norm, leverage"),
        ({"scheme": "jackknife"}, "jobs[1].scheme must be iid"),
        ({}, "jobs[1] needs the key count"),
        ([], "jobs[1] must be an object"),
        ({"levels": [[5, 5], [3]]}, "jobs[1].levels[1] must be a pair"),
        ({"levels": [[5, 5]], "fixed": 1}, "jobs[1] has both"),
        ({"groups": [{"count": 5, "ridge": 1}]}, "jobs[1].groups[0].ridge belongs in a job"),
        ({"groups": [{"count": 5}, {"scheme": "bootstrap"}]}, "jobs[1].groups[1].scheme"),
        ({"count": 5, "each": "./a.npy"}, "jobs[1].each would replace"),
    ],
)
def test_a_malformed_job_is_named(data, job, words):
    refused("run", job_file({"count": 5}, job), saying=words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ('{"version": 1,\n "jobs": [}', "line 2, column"),
        ('{"version": 1, "version": 1}', "duplicate"),
        ('{"jobs": [{}]}', "needs the key version"),
        ('{"novelty": 1, "version": 2}', "version must be 1"),
        ('{"version": 1, "jobs": []}', "jobs must be a list"),
        ('{"version": 1, "jobs": [{}]}', "jobs[0] needs the key a"),
        pytest.param(" " * (17 << 20), "16 MiB", id="long"),
    ],
)
def test_a_malformed_file_is_refused(text, words):
    refused("run", write("jobs.json", text), saying=["jobs.json", words])


def test_two_jobs_may_not_write_one_file(data):
    path = job_file({"each": "x.npy"}, {"each": "./x.npy"}, count=50)
    refused("run", path, saying="jobs[1].each would replace")
