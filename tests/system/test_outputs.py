"""The overwrite policy, at the level of single files."""

import shutil
import stat
from pathlib import Path

import pytest

from hgbench.core.errors import HGBenchError
from hgbench.system import outputs

OUTPUT = Path("results/table.csv")


def read_archive(directory="results"):
    return sorted(path.read_text() for path in Path(directory).glob("earlier/*"))


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(autouse=True)
def first_output(isolated_working_directory):
    outputs.write_text_output(OUTPUT, "first")


def test_unchanged_output_is_replaced_in_copied_directory(home):
    shutil.copytree("results", "clone", copy_function=shutil.copyfile)
    outputs.write_text_output(Path("clone/table.csv"), "second")
    assert (Path("clone/table.csv").read_text(), read_archive("clone")) == ("second", [])


def test_edit_during_write_is_archived_and_reported(capsys):
    with outputs.write_output(OUTPUT) as temporary_path:
        temporary_path.write_text("second")
        OUTPUT.write_text("First")
    assert (OUTPUT.read_text(), read_archive()) == ("second", ["First"])
    assert str(next(Path("results/earlier").iterdir())) in capsys.readouterr().err


def test_failed_write_preserves_edited_file():
    OUTPUT.write_text("edited")
    with pytest.raises(ZeroDivisionError), outputs.write_output(OUTPUT):
        raise ZeroDivisionError
    assert (OUTPUT.read_text(), read_archive()) == ("edited", [])


def test_file_named_earlier_does_not_block_archiving():
    Path("results/earlier").write_text("notes")
    OUTPUT.write_text("edited")
    outputs.write_text_output(OUTPUT, "second")
    assert {p.read_text() for p in Path("results").glob("[!.]*")} == {"notes", "edited", "second"}


@pytest.mark.parametrize("existing_text", ["first", "edited"])
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_mode_is_kept_and_temporary_file_is_private(existing_text, mode):
    OUTPUT.write_text(existing_text)
    OUTPUT.chmod(mode)
    with outputs.write_output(OUTPUT) as temporary_path:
        temporary_path.write_text("second")
        assert get_mode(temporary_path) == 0o600
    assert get_mode(OUTPUT) == mode


@pytest.mark.parametrize(("existing_text", "archive"), [("first", []), ("edited", ["edited"])])
def test_symlink_is_followed(existing_text, archive):
    OUTPUT.write_text(existing_text)
    Path("link.csv").symlink_to(OUTPUT)
    outputs.write_text_output(Path("link.csv"), "second")
    assert Path("link.csv").is_symlink()
    assert (OUTPUT.read_text(), read_archive()) == ("second", archive)


def test_delete_does_not_follow_symlinks():
    Path("row/run").mkdir(parents=True)
    Path("row/run/link").symlink_to(OUTPUT.parent.absolute())
    outputs.register_directory(Path("row/run"))
    outputs.delete_directories(Path("row"), Path("earlier"))
    assert OUTPUT.read_text() == "first"


def test_readonly_output_is_rejected():
    OUTPUT.chmod(0o444)
    with pytest.raises(HGBenchError, match="read-only"):
        outputs.check_output(OUTPUT, "table", lambda path: True)


def test_paths_that_differ_in_case_are_one_output():
    assert outputs.is_same_output(OUTPUT, Path("results/../results/TABLE.csv"))
    assert not outputs.is_same_output(OUTPUT, Path("table.csv"))
