"""Portability: memory limits, threads, clusters and libraries."""

import ast
import contextlib
import json
import os
import re
import subprocess
import sys
import time
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import torch

import hgbench
from hgbench.bench.running import cluster, resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.seeding import seed_global_rngs

ROOT = Path(__file__).parents[2]
SOURCE_PATHS = [
    path for directory in ("hgbench", "baselines") for path in (ROOT / directory).rglob("*.py")
]


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/\n", {"memory.max": "700"}, [700]),
        (
            "0::/slurm/job/step\n",
            {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": "500"},
            [500],
        ),
        ("5:cpu:/a\n4:memory:/docker/b\n", {"memory/memory.limit_in_bytes": "300\n"}, [300]),
        ("0::/\n", {}, []),
    ],
)
def test_cgroup_v1_and_v2_limits_are_read(tmp_path, membership, files, expected):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(resources.read_cgroup_limits(tmp_path)) == expected


@pytest.mark.parametrize("variables", [{"MEM_PER_NODE": 12}, {"MEM_PER_CPU": 3, "CPUS_ON_NODE": 4}])
def test_slurm_limit_caps_available_memory(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert resources.get_available_memory() == 12 * 2**20


def test_worker_limits_accelerate_threads():
    executor = WorkerPool(resources.Resources(threads=3))._acquire_executor()
    assert executor.submit(os.getenv, "VECLIB_MAXIMUM_THREADS").result() == "3"
    executor.shutdown()


def test_worker_is_not_restarted_after_memory_growth():
    """This fails if loky renames `_USE_PSUTIL`, the private flag that the workers clear."""

    def allocate_memory():
        sys.retained_buffer = b"x" * 350_000_000  # loky's leak threshold is 300 MB.
        time.sleep(1.1)  # loky checks at most once per second.

    executor = WorkerPool(resources.Resources())._acquire_executor()
    try:
        initial_pid = executor.submit(os.getpid).result()
        executor.submit(allocate_memory).result()
        assert executor.submit(os.getpid).result() == initial_pid
    finally:
        executor.shutdown(kill_workers=True)


def test_gpu_rng_state_is_restored(monkeypatch):
    generator = {"state": "the caller's"}
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda _: generator["state"])
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, _: generator.update(state=state))
    monkeypatch.setattr(torch.cuda, "manual_seed", lambda seed: generator.update(state=seed))
    monkeypatch.setattr(torch.cuda, "device", lambda _: contextlib.nullcontext())
    with seed_global_rngs(7, "cuda:0"):
        assert generator["state"] == 7
    assert generator["state"] == "the caller's"


def test_empty_cluster_is_logged_and_lost_scheduler_raises(toy, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    local_cluster = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
    messages = []
    monkeypatch.setattr(cluster, "_TIMEOUT_SECONDS", 2)
    monkeypatch.setattr(
        cluster, "log_message", lambda message: (messages.append(message), local_cluster.close())
    )
    with pytest.raises(hgbench.HGBenchError, match="was lost"):
        hgbench.run(toy, "majority", scheduler=local_cluster.scheduler_address)
    assert ["has no workers" in message for message in messages] == [True]


def test_worker_without_hgbench_reports_the_import_error(toy, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    script = (
        "import runpy, sys; sys.modules['hgbench'] = None; "
        "runpy.run_module('distributed.cli.dask_worker', run_name='__main__')"
    )
    monkeypatch.setattr(cluster, "log_message", pytest.fail)
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address=None
    ) as local_cluster:
        options = (
            local_cluster.scheduler_address,
            "--host=127.0.0.1",
            "--no-nanny",
            "--no-dashboard",
        )
        with subprocess.Popen([sys.executable, "-c", script, *options]) as worker:
            try:
                local_cluster.wait_for_workers(1, timeout=120)
                with pytest.raises(hgbench.HGBenchError, match=r"ModuleNotFoundError.*hgbench"):
                    hgbench.run(toy, "majority", scheduler=local_cluster.scheduler_address)
            finally:
                worker.kill()


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        project["optional-dependencies"][name]
        for name in ("cluster", "molecules", "kernels", "tune")
    ]
    declared = set(re.findall(r'"([\w-]+)', json.dumps([project["dependencies"], extras])))
    imported = set()
    for node in (node for path in SOURCE_PATHS for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module.partition(".")[0])
    distributions = packages_distributions() | {"distributed": ["dask"]}
    for module in imported - sys.stdlib_module_names - {"hgbench"}:
        assert {
            name.lower().replace("_", "-") for name in distributions.get(module, [module])
        } & declared, module


def test_no_private_function_of_torch_is_called():
    assert not [
        path.name
        for path in SOURCE_PATHS
        if re.search(r"\btorch(\.\w+)*\._[a-z]", path.read_text("utf-8"))
    ]


def test_missing_argument_is_a_usage_error(cli):
    status, _, message = cli("predict")
    assert status == 2
    assert "Missing argument" in message
