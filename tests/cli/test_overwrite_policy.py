"""No command replaces or deletes a file that hgbench did not write, or that was edited since."""

import csv
import io
import json
import shutil
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hgbench
from hgbench.data.files.tables.writing import format_frame_as_csv, format_rows_as_csv

USER_TEXT = "id,smiles,fingerprint\n1,CCO,0110\n"
RELEASED = Path(__file__).parents[1] / "released"
RUN_OPTIONS = ("--method", "majority", "--jobs", 1)
# A command, and the file that it writes.
COMMANDS = {
    "run": (("run", "DATA", *RUN_OPTIONS, "--split", 0, "--out", "."), "toy.csv"),
    "plot": (("plot", "DATA", "--instance", "7", "--out", "paper.pdf"), "paper.pdf"),
    "leaderboard": (("leaderboard", "webkb", "--plot", "ranks.svg"), "ranks.svg"),
    "study": (
        ("study", "labels", "DATA", *RUN_OPTIONS, "--values", 6, "--runs", 1, "--out", "."),
        "studies/labels-toy.png",
    ),
}


def find_copies(content):
    return [path for path in Path().rglob("*") if path.is_file() and path.read_bytes() == content]


def append_note(path, note=b"\n# checked by hand\n"):
    path.write_bytes(content := path.read_bytes() + note)
    return content


@pytest.fixture(params=COMMANDS)
def command(request, cli, toy):
    arguments, path = COMMANDS[request.param]
    return lambda: cli(
        *(toy.folder if argument == "DATA" else argument for argument in arguments)
    ), Path(path)


def test_unrelated_file_stops_command_before_work(command):
    run_command, path = command
    path.parent.mkdir(exist_ok=True)
    path.write_text(USER_TEXT)
    status, _, stderr = run_command()
    assert (status, f"{path} exists" in stderr) == (1, True)
    assert [p for p in Path().rglob("*") if p.is_file()] == find_copies(USER_TEXT.encode())
    assert path.read_text() == USER_TEXT


def test_edited_output_is_archived_with_its_mode(command):
    run_command, path = command
    run_command()
    path.chmod(0o600)
    content = append_note(path)
    status, _, stderr = run_command()
    (archived_path,) = find_copies(content)
    assert (status, str(archived_path) in stderr) == (0, True)
    assert {stat.S_IMODE(p.stat().st_mode) for p in (path, archived_path)} == {0o600}


def test_record_rejects_unrelated_csv(toy):
    Path("toy.csv").write_text(USER_TEXT)
    with pytest.raises(hgbench.HGBenchError, match="holds no leaderboard"):
        hgbench.record(toy, np.zeros(60), out=".")
    assert [path.name for path in Path().iterdir()] == ["toy.csv"]


def test_record_in_moved_directory_archives_nothing(toy, home):
    hgbench.record(toy, np.zeros(60), out="first")
    Path("first").rename("second")
    hgbench.record(toy, np.zeros(60), 1, out="second")
    assert list(Path().rglob("earlier")) == []


def test_record_keeps_mode_of_every_file(toy):
    hgbench.record(toy, np.zeros(60), out=".")
    paths = [Path("toy.csv"), *Path("results").rglob("*.json")]
    for path in paths:
        path.chmod(0o600)
    hgbench.record(toy, np.zeros(60), 1, out=".")
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600] * 2


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_rerun_over_released_outputs_keeps_their_edits(release, cli):
    shutil.copytree(RELEASED / release, ".", dirs_exist_ok=True)
    content = append_note(Path("hgbench-results/groups.csv"))
    assert cli("run", "groups", *RUN_OPTIONS)[0] == 0
    assert len(find_copies(content)) == 1


@pytest.mark.parametrize("action", ["record", "forget"])
def test_edited_result_file_is_archived(toy, action):
    hgbench.record(toy, np.zeros(60))
    (path,) = Path().rglob("mine.external.json")
    path.write_text(text := json.dumps(json.loads(path.read_text()) | {"comment": "for table 2"}))
    hgbench.record(toy, np.zeros(60), 1) if action == "record" else hgbench.forget(toy, "mine")
    assert len(find_copies(text.encode())) == 1


def test_forget_deletes_only_unchanged_outputs(toy):
    hgbench.record(toy, np.eye(3)[toy.graph.y], out=".")
    (probabilities_path,) = Path().rglob("probabilities.npy")
    probabilities_path.with_name("notes.txt").write_text(USER_TEXT)
    content = append_note(Path("toy.csv"))
    assert hgbench.forget(toy, "mine", out=".") == 1
    remaining = {path.read_bytes() for path in Path().rglob("[!.]*") if path.is_file()}
    assert remaining == {content, USER_TEXT.encode()}


def test_tune_archives_handwritten_settings(toy):
    Path("label-propagation.toml").write_text(text := "[toy]\nsteps = 7777\n")
    hgbench.tune(toy, "label-propagation", trials=1, settings=".", jobs=1)
    assert len(find_copies(text.encode())) == 1


@pytest.fixture
def import_tables(cli, toy):
    arguments = cli("export", toy.folder, "--out", "tables")[2].splitlines()[-1].split()[1:]
    assert cli(*arguments)[0] == 0
    return lambda: cli(*arguments)


@pytest.mark.parametrize("name", ["hgbench.json", "y.npy"])
def test_import_archives_edited_dataset(import_tables, name):
    path = Path("DIR", name)
    if name == "y.npy":
        np.save(path, np.load(path)[::-1])
    else:
        path.write_text(json.dumps(json.loads(path.read_text()) | {"comment": "batch 2"}))
    content = path.read_bytes()
    assert import_tables()[0] == 0
    assert len(find_copies(content)) == 1


def test_import_replaces_unchanged_dataset_and_keeps_modes(import_tables):
    modes = {Path("DIR"): 0o700, Path("DIR/y.npy"): 0o600}
    for path, mode in modes.items():
        path.chmod(mode)
    assert import_tables()[0] == 0
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in modes} == modes
    assert not Path("earlier").exists()


def test_new_baseline_rejects_dangling_symlink(cli):
    Path("mine.py").symlink_to("unmounted/mine.py")
    assert (cli("new-baseline", "mine")[0], Path("mine.py").is_symlink()) == (1, True)


def test_srl_train_rejects_unrelated_file(cli):
    Path("model.safetensors").write_text(USER_TEXT)
    assert "holds no tagger" in cli("srl", "train", ".", "--out", "model.safetensors")[2]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("text", ["x;=1+2", "x\t@a", "x\n+a", "x\r-a", 'x;"=1"', "\t=1", "=a;=b"])
def test_csv_has_no_formula_under_any_delimiter(text, delimiter):
    rows = [{"id": text, text: text}]
    for content in (format_rows_as_csv(rows), format_frame_as_csv(pd.DataFrame(rows))):
        parsed_rows = csv.reader(io.StringIO(content, newline=""), delimiter=delimiter)
        assert [cell for row in parsed_rows for cell in row if cell.startswith(tuple("=+-@"))] == []
