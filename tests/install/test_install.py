"""Uses sketchfit as other projects do: from CPack's archive, unpacked in some other place."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CLIENT = ROOT / "tests/install/client"
BUILD = Path(os.environ.get("SKETCHFIT_BUILD", ROOT / "build")).resolve()
HAS_CUDA = (BUILD / "lib/libsketchfit-cuda.so").exists()


def run(*command, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(source, folder, *definitions):
    run("cmake", "-S", source, "-B", folder, *definitions)
    run("cmake", "--build", folder, "--parallel", 2)


def check_client(program, finds_cuda=HAS_CUDA):
    answer, about_gpus = run(program).split("\n")[:2]
    assert answer == "0.7 1.2"
    assert ("did not load" not in about_gpus) == finds_cuda


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    [archive] = folder.glob("sketchfit-*.tar.gz")
    shutil.rmtree(folder / "_CPack_Packages")
    run("tar", "-xf", archive, cwd=folder)
    return (folder / archive.name.removesuffix(".tar.gz")).rename(folder / "moved")


@pytest.fixture(scope="module")
def lib(prefix):
    return next(prefix.rglob("libsketchfit.so")).parent


def test_libraries_have_a_soname_and_only_our_symbols(lib):
    assert "soname: [libsketchfit.so.0]" in run("readelf", "-d", lib / "libsketchfit.so")
    listings = [
        ("--dynamic", path) for path in lib.glob("libsketchfit*.so") if "bench" not in path.name
    ]
    for option, library in [*listings, ("--extern-only", lib / "libsketchfit.a")]:
        lines = run("nm", "--defined-only", option, library).splitlines()
        names = [line.split()[2] for line in lines if len(line.split()) == 3]
        assert names and [name for name in names if not name.startswith("skf_")] == [], library


def test_the_core_needs_no_optional_library(prefix, lib):
    for path in (lib / "libsketchfit.so", prefix / "bin/sketchfit"):
        needs = run("ldd", path)
        assert not any(name in needs for name in ("libcublas", "libcudart", "libmpi", "libfftw"))


def test_nothing_refers_to_the_checkout(prefix, lib):
    for path in [*lib.glob("*.so"), *prefix.glob("bin/*")]:
        assert str(BUILD) not in run("readelf", "-d", path)
    for path in [*lib.rglob("*.cmake"), *lib.rglob("*.pc")]:
        assert str(ROOT) not in path.read_text()


def test_the_one_header_declares_all_in_strict_c_and_cpp(prefix, lib, tmp_path):
    lines = run("nm", "--defined-only", "--dynamic", lib / "libsketchfit.so").splitlines()
    uses = "".join(f"(void){line.split()[2]};" for line in lines)
    source = tmp_path / "all.c"
    source.write_text(f"#include <sketchfit/sketchfit.h>\nvoid all(void) {{ {uses} }}\n")
    for compiler in ("cc -std=c99", "c++ -std=c++11 -x c++"):
        strict = "-Wall -Wextra -Wpadded -pedantic -Werror -fsyntax-only".split()
        run(*compiler.split(), *strict, f"-I{prefix}/include", source)


def test_the_command_finds_its_library(prefix):
    assert json.loads(run(prefix / "bin/sketchfit", "info", "--json"))["version"]
    assert str(prefix) in run("ldd", prefix / "bin/sketchfit")


def test_pkg_config(prefix, lib, tmp_path):
    def flags(*words):
        environment = {**os.environ, "PKG_CONFIG_PATH": str(lib / "pkgconfig")}
        return shlex.split(run("pkg-config", "--cflags", "--libs", *words, env=environment))

    program = tmp_path / "client"
    run("cc", CLIENT / "client.c", "-o", program, *flags("sketchfit"))
    check_client(program)
    static = [
        word.replace("-lsketchfit", "-l:libsketchfit.a") for word in flags("--static", "sketchfit")
    ]
    run("cc", CLIENT / "client.c", "-o", program, *static)
    assert "libsketchfit" not in run("ldd", program)
    check_client(program)
    if (lib / "libsketchfit-fortran.a").exists() and shutil.which("gfortran"):
        run("gfortran", ROOT / "examples/seasons.f90", "-o", program, *flags("sketchfit-fortran"))
        assert "streamed" in run(program)


def test_find_package(prefix, tmp_path):
    build(CLIENT, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    check_client(tmp_path / "client_sketchfit")
    check_client(tmp_path / "client_static")
    if HAS_CUDA:
        check_client(tmp_path / "client_static_cuda")
        assert "libcublas" in run("ldd", tmp_path / "client_static_cuda")


def test_the_examples_build_alone_and_pass(prefix, tmp_path):
    build(prefix / "share/doc/sketchfit/examples", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    results = run("ctest", "--test-dir", tmp_path, "--output-on-failure", "--no-tests=error")
    assert ("own_stream" in results) == bool(shutil.which("nvcc"))


def test_add_subdirectory(tmp_path):
    build(CLIENT, tmp_path, f"-DSOURCE={ROOT}", "-DSKETCHFIT_CUDA=OFF")
    check_client(tmp_path / "client_sketchfit", finds_cuda=False)
    check_client(tmp_path / "client_static", finds_cuda=False)
    assert not (tmp_path / "sketchfit/bin/sketchfit").exists()
    module = "lib/libsketchfit-fftw.so"
    assert (tmp_path / "sketchfit" / module).exists() == (BUILD / module).exists()
