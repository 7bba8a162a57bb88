"""Running methods in worker processes and on a cluster."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import hgbench
from hgbench.bench import results
from hgbench.bench.methods.discovery import get_registry, load_method_file, resolve_methods
from hgbench.bench.methods.settings import configure_method, serialise_settings
from hgbench.bench.running import workers
from hgbench.bench.running.jobs import Job
from hgbench.data import catalogue
from tests.bench.methods import read_calls, write_method

pytestmark = pytest.mark.real_workers


def read_predictions(output):
    stored_results = [results.read(path) for path in sorted(Path(output).glob("results/*/*.json"))]
    return {
        (row.method, run.split, run.seed): run.predictions
        for row in stored_results
        for run in row.runs
    }


def wait_until(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def test_method_file_runs_with_settings_and_sibling_module(toy):
    Path("helper.py").write_text("SHIFT = 0\n")
    path = write_method("import helper; probabilities = np.roll(probabilities, helper.SHIFT, 1)")
    table = hgbench.run(toy, path, settings={"a": 2, "b": 1}, jobs=1)
    assert table.columns[:10].tolist() == [
        "rank",
        "method",
        "uses",
        "metric",
        "mean",
        "std",
        "runs",
        "published",
        "published_on",
        "seconds",
    ]
    assert table["method"].tolist() == ["mine(a=2, b=1.0)"]
    assert table["runs"].tolist() == [3]
    assert len(read_calls()) == 3
    before = read_predictions("hgbench-results")
    Path("helper.py").write_text("SHIFT = 1\n")
    table = hgbench.run(toy, path, settings={"a": 2, "b": 1}, splits=[1], jobs=1)
    ((key, after),) = read_predictions("hgbench-results").items()
    np.testing.assert_array_equal(results.unpack(after), (results.unpack(before[key]) + 1) % 3)


def test_same_named_sibling_modules_are_isolated(toy):
    for name, label in (("first", 0), ("second", 1)):
        Path(name).mkdir()
        Path(name, "helper.py").write_text(f"LABEL = {label}\n")
        body = "import helper; probabilities = np.eye(3)[[helper.LABEL] * 60]"
        Path(write_method(body, name)).rename(Path(name, "method.py"))
    hgbench.run(toy, ["first/method.py", "second/method.py"], splits=[0], jobs=1)
    assert [
        set(results.unpack(packed)) for packed in read_predictions("hgbench-results").values()
    ] == [{0}, {1}]


def test_predictions_are_independent_of_worker_count(toy):
    for jobs in (1, 2):
        hgbench.run(
            toy, ["gcn", "seal", write_method()], settings={"steps": 10}, out=str(jobs), jobs=jobs
        )
    assert len(read_predictions("1")) == 9
    assert read_predictions("1") == read_predictions("2")
    run = next(results.read(path) for path in Path("1").rglob("gcn.json")).runs[0]
    assert run.extras["parameters"] > 0 < run.peak_mb
    assert {"hardware", "torch"} <= run.machine.keys()


def test_versions_of_a_local_class_are_not_merged(toy):
    def make_constant_method(label):
        @dataclass
        class Local(hgbench.Method):
            name = "local"
            k: int = 0

            def fit_predict(self, task):
                return np.eye(3)[np.full(len(task.graph), label + self.k)]

        return Local(k=1)

    first = make_constant_method(0)
    for split in (0, 1):
        table = hgbench.run(toy, first, splits=np.array([split]), jobs=1)
        assert table[["method", "mean"]].values.tolist() == [["local(k=1)", pytest.approx(100 / 3)]]
    assert list(read_predictions("hgbench-results")) == [
        ("local(k=1)", split, split) for split in (0, 1)
    ]
    hgbench.run(toy, make_constant_method(1), splits=[0], jobs=1)
    assert [
        set(results.unpack(packed)) for packed in read_predictions("hgbench-results").values()
    ] == [{2}]


def test_subclass_does_not_reuse_base_class_result(toy):
    path = Path(write_method())
    path.write_text(
        path.read_text() + "class Better(Mine):\n"
        "    def fit_predict(self, task): return np.eye(3)[np.arange(60) % 3]\n"
    )
    module = load_method_file(path)
    assert hgbench.run(toy, module.Mine, splits=[0], jobs=1)["mean"][0] < 100
    assert hgbench.run(toy, module.Better, splits=[0], jobs=1)["mean"][0] == 100
    with pytest.raises(hgbench.HGBenchError, match="Mine and Better, are called 'mine'"):
        hgbench.run(toy, [module.Mine, module.Better])


def test_dataframe_setting_is_serialised_by_content():
    tables = [{"x": pd.DataFrame({"a": [value]})} for value in (1, 1, 2)]
    assert (
        serialise_settings(tables[0])
        == serialise_settings(tables[1])
        != serialise_settings(tables[2])
    )


def test_script_without_main_guard_is_rerun_for_new_arguments(toy):
    script = Path(write_method("probabilities = np.eye(3)[(np.arange(60) + SHIFT) % 3]"))
    script.write_text(
        f"{script.read_text()}import sys; SHIFT = int(sys.argv[1])\n"
        f"table = hgbench.run({str(toy.folder)!r}, Mine(a=5), splits=[0])\n"
        "print(*table.loc[0, ['method', 'mean']])"
    )
    for shift, score in (("0", 100.0), ("1", 0.0)):
        stdout = subprocess.check_output([sys.executable, script, shift], text=True)
        assert stdout == f"mine(a=5) {score}\n"


def test_failed_job_does_not_affect_other_jobs(toy, cli):
    failing_methods = (
        write_method("1 / 0", "broken"),
        write_method("os.kill(os.getpid(), 9)", "killed"),
        write_method("probabilities *= 2", "unscaled"),
    )
    status, output, _ = cli(
        "run",
        toy.folder,
        "--split",
        0,
        "--jobs",
        1,
        *(f"--method={method}" for method in (*failing_methods, "majority")),
    )
    assert status == 1
    for text in (
        "failed: ZeroDivisionError: division by zero (broken.py, line 19)",
        "lack of memory",
        "sum to 1",
        "1   majority",
    ):
        assert text in output


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_run_terminates_workers_and_resumes(toy, stop_signal, cli):
    path = write_method("while task.seed and not Path('go').exists(): time.sleep(0.01)")
    arguments = ["run", str(toy.folder), "--method", path, "--jobs", "2"]
    child = subprocess.Popen(
        [sys.executable, "-m", "hgbench", *arguments],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_until(lambda: len(read_calls()) == 3 and read_predictions("hgbench-results"))
    child.send_signal(stop_signal)
    # The workers would wait for `go` indefinitely, so they exit only if terminated.
    wait_until(lambda: not any(is_alive(pid) for pid, _ in read_calls()))
    assert b"Traceback" not in child.communicate()[1]
    assert child.returncode != 0
    Path("go").touch()
    assert cli(*arguments[:-1], 1)[0] == 0
    assert sorted(seed for _, seed in read_calls()) == [0, 1, 1, 2, 2]


def test_jobs_exceeding_memory_budget_run_sequentially(toy, monkeypatch):
    (method_class,) = resolve_methods(write_method())
    jobs = [Job.from_dataset(toy, method_class(), toy.splits[0], (seed,)) for seed in range(2)]
    monkeypatch.setattr(workers, "get_available_memory", lambda: jobs[0].memory_bytes * 1.5)
    with workers.WorkerPool(workers.Resources(jobs=2)) as pool:
        pool.gather(jobs, "")
    assert len({pid for pid, _ in read_calls()}) == 1


def test_dask_cluster_matches_local_predictions_despite_killed_worker(tmp_path):
    pytest.importorskip("distributed", reason="needs the cluster extra")
    name = "synthetic:class_sizes=[30,30,30],nodes=[8,12],links=100"
    Path("helper.py").write_text("SHIFT = 1\n")
    wait_statement = (
        f"while task.seed == 2 and Path({str(tmp_path / 'hold')!r}).exists(): time.sleep(0.01)"
    )
    path = write_method(
        "import helper; probabilities = np.roll(probabilities, helper.SHIFT, 1)\n"
        f"        {wait_statement}"
    )
    hgbench.run(name, [path, "gcn"], out="local", jobs=1)
    Path("calls").unlink()
    Path("hold").touch()

    def start_dask_process(directory, *arguments):
        Path(directory).mkdir()
        environment = os.environ | {"HGBENCH_HOME": str(tmp_path / directory / "home")}
        common_options = [
            "--scheduler-file",
            tmp_path / "address",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *common_options],
            cwd=directory,
            env=environment,
        )

    processes = [start_dask_process("scheduler", "scheduler", "--port", "0")]
    try:
        processes += [
            start_dask_process(directory, "worker", "--nthreads", "1", "--no-nanny")
            for directory in ("first", "second")
        ]
        wait_until(lambda: Path("address").exists() and Path("address").read_text().endswith("}"))
        address = json.loads(Path("address").read_text())["address"]
        command = [
            "run",
            name,
            "--method",
            path,
            "--method",
            "gcn",
            "--out",
            "remote",
            "--scheduler",
            address,
        ]
        processes.append(subprocess.Popen([sys.executable, "-m", "hgbench", *command]))
        wait_until(lambda: any(seed == 2 for _, seed in read_calls()))
        os.kill(next(pid for pid, seed in read_calls() if seed == 2), signal.SIGKILL)
        Path("hold").unlink()
        assert processes[-1].wait(120) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert len(read_predictions("remote")) == 10
    assert read_predictions("remote") == read_predictions("local")
    assert not list(Path().glob("*/home/derived/.*.partial"))


def test_overrides_take_precedence_over_files_and_defaults():
    gcn = get_registry()["gcn"]
    r8 = catalogue.get_entry("r8").id
    assert configure_method(gcn, r8).method.hidden == 200
    assert str(configure_method(gcn, r8).name) == "gcn"
    assert str(configure_method(gcn, r8, {"hidden": 200}).name) == "gcn"
    assert (
        str(configure_method(gcn(rate=0.5), r8, {"hidden": 8, "other": 1}).name)
        == "gcn(hidden=8, patience=None, rate=0.5, weight_decay=0.0005)"
    )


def test_setting_of_wrong_type_is_rejected():
    gcn = get_registry()["gcn"]
    r8 = catalogue.get_entry("r8").id
    with pytest.raises(hgbench.HGBenchError, match="hidden must be int, not 'wide'"):
        configure_method(gcn, r8, {"hidden": "wide"})


def test_entry_point_registers_method(tmp_path):
    write_method(name="plugged")
    Path("plugged-1.dist-info").mkdir()
    Path("plugged-1.dist-info/METADATA").write_text("Name: plugged\nVersion: 1\n")
    Path("plugged-1.dist-info/entry_points.txt").write_text(
        "[hgbench.methods]\nplugged = plugged:Mine\n"
    )
    process = subprocess.run(
        [sys.executable, "-m", "hgbench", "list"], capture_output=True, text=True, check=True
    )
    assert "\nplugged " in process.stdout
