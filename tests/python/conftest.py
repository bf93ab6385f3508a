import os
import sys

import emulated
import pytest
import sketchfit

pytest.register_assert_rewrite("problems")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def foreign_gpu(monkeypatch):
    """Arrays on the emulated GPU, from a library that the package knows only by the standards."""
    module = os.environ.get("SKETCHFIT_EMULATED", "")
    if not os.path.isfile(module):
        pytest.skip("no emulated CUDA module")
    monkeypatch.setenv("SKETCHFIT_CUDA_MODULE", module)
    sketchfit.release_memory()
    library = emulated.Gpu(module)
    yield library
    library.free()
    sketchfit.release_memory()


@pytest.fixture
def gpu(foreign_gpu, monkeypatch):
    """The same library, posing as CuPy."""
    monkeypatch.setitem(sys.modules, "cupy", foreign_gpu)
    return foreign_gpu


def pytest_sessionfinish(session, exitstatus):
    """CTest shows a file as skipped when none of its tests ran."""
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    clean = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if clean and "skipped" in stats and "passed" not in stats:
        session.exitstatus = 77
