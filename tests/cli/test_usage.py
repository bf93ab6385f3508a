"""Commands, options, help and standard output."""

import os

import pytest
from program import random_problem, refused, report, run, save, solve


def test_version_and_info():
    info = report("info")
    assert run("--version").stdout == f"sketchfit {info['version']}\n"
    cpu = info["devices"][0]
    assert cpu["device"] == "cpu" and cpu["processors"] == 3 and cpu["memory_bytes"] > 2**28
    assert cpu["name"] in run("info").stdout


def test_help():
    assert "solve" in run("--help").stdout and "Usage" in run(status=2).stderr
    for command, own, other in ("solve", "--output", "--target"), ("fit", "--target", "--output"):
        text = run(command, "--help").stdout
        assert own in text and other not in text and f"  sketchfit {command} " in text
        assert text == run("help", command).stdout


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("slove a b", "did you mean solve?"),
        ("solve a", "takes 2 files, not 1"),
        ("solve a b --wieghts w", "did you mean --weights?"),
        ("solve a b -z", "no option -z"),
        ("solve a b --ridge", "--ridge needs a value"),
        ("solve a b --json=1", "takes no value"),
        ("solve a b --ridge -1", "0 or more"),
        ("solve a b --ridge nan", "0 or more"),
        ("solve a b --epsilon 0", "a number above 0"),
        ("solve a b --failure 1", "between 0 and 1"),
        ("solve a b --memory 5X", "512M"),
        ("solve a b --seed -1", "whole number"),
        ("solve a b --device gpu", "cuda:N"),
        ("solve a b --device cuda:99", "GPU"),
        ("solve - -", "only one file"),
        ("solve absent.npy b", "absent.npy: cannot open it"),
        ("solve . b", "directory"),
        ("fit t.csv", "--target"),
        ("fit t.csv --target y --degree 0", "from 1 to 100"),
    ],
)
def test_bad_usage(line, saying):
    refused(*line.split(), saying=saying)


def test_memory_limit():
    a, b, _ = random_problem(600, 200)
    assert solve(a, b, "--memory", "0.5G")["status"] == "ok"
    refused("solve", "a.npy", "b.npy", "--memory", "4K", saying="memory", status=1)


def test_failed_write_to_standard_output():
    arguments = "solve", save("a", [[1.0]]), save("b", [range(50000)]), "--json"
    with open("/dev/full", "w") as full:
        refused("--version", stdout=full, status=1, saying="standard output: No space left")
        refused(*arguments, stdout=full, status=1, saying="standard output: No space left")
    reader, writer = os.pipe()
    os.close(reader)
    refused(*arguments, stdout=writer, status=1, saying="standard output: Broken pipe")
    os.close(writer)
