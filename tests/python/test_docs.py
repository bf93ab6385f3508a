"""Runs the examples in the manual, page by page and in order.

That is every Python block, every whole program in C or Fortran, and the shell blocks that use the
command. Benchmarks, builds and mpirun are tested elsewhere. Data that a page takes for granted is
made here.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse.linalg
import sketchfit

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("SKETCHFIT_PROGRAM", ROOT / "build/bin/sketchfit")).resolve()
BUILD = PROGRAM.parents[1]
ELSEWHERE = re.compile(r"sketchfit-(bench|tests)|bench/|scripts/|\b(mpirun|cmake|pip|cc) |mpi4py")


def blocks_of(page):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if not ELSEWHERE.search(code)]


def shell(code):
    environment = {**os.environ, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    code = f'python() {{ "{sys.executable}" "$@"; }}\n{code}'
    subprocess.run(["bash", "-euo", "pipefail", "-c", code], env=environment, check=True)


def dense_data():
    random = np.random.default_rng(0)
    a = random.normal(size=(2000, 32))
    b = a.sum(axis=1) + random.normal(size=2000)
    np.save("A.npy", a), np.save("b.npy", b)
    scipy.io.mmwrite("A.mtx", scipy.sparse.coo_matrix(a[:200, :5]))
    scipy.io.mmwrite("b.mtx", b[:200, None])
    rows = [f"{b[i]},{a[i, 0]},{a[i, 1]},{('Fair', 'Good')[i % 2]}" for i in range(100)]
    for name, header in ("houses", "price,area,age,cut"), ("diamonds", "price,carat,depth,cut"):
        Path(f"{name}.csv").write_text("\n".join([header, *rows]))
    shutil.copy("diamonds.csv", "new.csv")
    return {"sketchfit": sketchfit, "scipy": scipy, "blocks": [(a, b)], "a": a, "b": b}


def command_line_data():
    np.save("kspace.npy", image_data()["kspace"][0])
    np.save("mask.npy", sketchfit.mask((256, 256), fraction=0.25))
    np.save("b.npy", np.load("A.npy")[:, :10].sum(axis=1))
    Path("jobs.json").write_text(
        '{"version": 1, "jobs": [{"a": "A.npy", "b": "b.npy", "count": 99}]}'
    )
    Path("runs.csv").write_text("a,y\n" + "".join(f"{i},{i * i}\n" for i in range(20)))
    shell("sketchfit fit diamonds.csv --target price --save model.json")


def sparse_data():
    a = scipy.sparse.random(10**4, 20, 0.1, random_state=0)
    return {"b": np.ones(10**4), "shape": a.shape, "matvec": a.dot, "rmatvec": a.T.dot}


def recovery_data():
    random = np.random.default_rng(0)
    a, x = random.normal(size=(400, 200)), np.zeros(65536)
    x[:100:10] = 1
    rows = np.sort(random.choice(x.size, 2000, replace=False))
    np.save("A.npy", a[:100]), np.save("b.npy", a[:100] @ x[:200]), np.save("all.npy", a)
    np.save("rows.npy", rows), np.save("y.npy", np.fft.fft(x, norm="ortho")[rows])
    np.save("M.npy", random.normal(size=(30, 2)) @ random.normal(size=(2, 30)))
    np.save("seen.npy", random.random((30, 30)) < 0.8)
    shell("""sketchfit plan --model sparse --sparsity 10 --matrix all.npy -o p.npy
             sketchfit sample all.npy --scores p.npy --count 120 -o drawn.npy""")
    np.save("measured.npy", (a @ x[:200])[np.load("drawn.npy")[:, 0].astype(int)])


def image_data():
    image = np.zeros((256, 256), np.complex64)
    image[64:160, 80:200] = 1
    kspace = np.fft.fftshift(
        np.fft.fft2(np.fft.ifftshift(image + 0.01 * np.eye(256)), norm="ortho")
    )
    kspace, maps = kspace * sketchfit.mask((256, 256), fraction=0.25), np.ones((256, 256))
    for name, values in ("kspace", kspace), ("maps", maps):
        values.astype(np.complex64).T.tofile(f"{name}.cfl")
        Path(f"{name}.hdr").write_text("# Dimensions\n256 256 1 1\n")
    return {"kspace": kspace[None], "maps": maps[None]}


MORE_DATA = {
    "command-line": command_line_data,
    "sparse": sparse_data,
    "recovery": recovery_data,
    "images": image_data,
}
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = dense_data() | (MORE_DATA.get(page.stem, dict)() or {})
    variables = ""
    for language, code in blocks_of(page):
        for word, module in ("import pandas", "pandas"), ("SketchfitRegressor", "sklearn"):
            if word in code:
                pytest.importorskip(module)
        if language == "python":
            exec(code, names)  # noqa: S102
        elif language == "sh":
            shell("simulate() { cat A.npy; }\n" + variables + code.replace("build/bin/", ""))
            variables += "".join(re.findall(r'^\w+=".*?"\n', code, re.DOTALL | re.MULTILINE))
        elif "int main(" in code and (BUILD / "lib/libsketchfit.so").exists():
            compile_and_run("cc", "program.c", code, f"-I{ROOT}/include")
        elif "end program" in code and (BUILD / "lib/libsketchfit-fortran.a").exists():
            modules = f"-I{BUILD}/bindings/fortran/modules"
            compile_and_run("gfortran", "program.f90", code, f"{modules} -lsketchfit-fortran")


def compile_and_run(compiler, name, code, flags):
    Path(name).write_text(code)
    shell(f"{compiler} {name} -L{BUILD}/lib {flags} -lsketchfit -Wl,-rpath,{BUILD}/lib && ./a.out")


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.stem
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ]
