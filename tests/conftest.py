import os
import tempfile
from pathlib import Path

# Set before hgbench is imported: tests never touch the user's cache, and share compiled kernels.
_SCRATCH_DIRECTORY = os.environ.setdefault(
    "HGBENCH_TEST_SCRATCH", tempfile.mkdtemp(prefix="hgbench-tests-")
)
os.environ["HGBENCH_HOME"] = str(Path(_SCRATCH_DIRECTORY) / "home")
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(_SCRATCH_DIRECTORY) / "kernels"))
for _library in ("OMP", "MKL", "OPENBLAS"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"
# A worker takes seconds to start, so tests use one unless they request more.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"

import shutil  # noqa: E402

import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

from tests.forked_workers import create_forked_executor  # noqa: E402

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        shutil.rmtree(_SCRATCH_DIRECTORY, ignore_errors=True)


@pytest.fixture(autouse=True)
def isolated_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def use_forked_workers(request, monkeypatch):
    if not request.node.get_closest_marker("real_workers"):
        monkeypatch.setattr("loky.ProcessPoolExecutor", create_forked_executor)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Set HGBENCH_HOME to an empty cache directory, and return it."""
    monkeypatch.setenv("HGBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def mirror():
    if not os.environ.get("HGBENCH_MIRROR"):
        pytest.skip("needs real data: set HGBENCH_MIRROR to the directory of the source files")
    return Path(os.environ["HGBENCH_MIRROR"])


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("HGBENCH_SAMPLES"):
        pytest.skip("needs real files: set HGBENCH_SAMPLES, as CONTRIBUTING.md describes")
    return Path(os.environ["HGBENCH_SAMPLES"])


@pytest.fixture(scope="session")
def parser():
    """Return a CPU parser. If HGBENCH_MIRROR is set, BERT is required and may be downloaded."""
    from huggingface_hub import try_to_load_from_cache

    from hgbench.text import DEFAULT_ENCODER
    from hgbench.text.pipeline import Parser

    cached_weights = try_to_load_from_cache(DEFAULT_ENCODER, "model.safetensors")
    if not (cached_weights or os.environ.get("HGBENCH_BERT") or os.environ.get("HGBENCH_MIRROR")):
        pytest.skip(f"needs {DEFAULT_ENCODER}: download it, or set HGBENCH_BERT to its directory")
    return Parser(device="cpu")


@pytest.fixture(scope="session")
def toy():
    """Return a stored dataset of 60 instances, with every capability and three splits."""
    from hgbench import Dataset
    from hgbench.bench.methods.synthetic_fixtures import build_toy_graph
    from hgbench.data.loading import load
    from hgbench.data.splits import draw_splits

    graph = build_toy_graph()
    return load(Dataset("toy", graph, draw_splits(graph.y, 21, 15, 24, count=3)))


@pytest.fixture
def cli(capsys, monkeypatch):
    """Return a function that runs the CLI in this process and returns (status, stdout, stderr)."""
    from hgbench.cli import main

    def run_command(*arguments):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["hgbench", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        stdout, stderr = capsys.readouterr()
        if isinstance(exit_info.value.code, str):
            return 1, stdout, stderr + exit_info.value.code
        return exit_info.value.code or 0, stdout, stderr

    return run_command
