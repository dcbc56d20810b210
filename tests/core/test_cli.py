"""The ferrule command. tests/scaffold installs what it writes."""

import runpy
import subprocess
import sys
import tomllib

import pytest

import ferrule
from ferrule.cli import main


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def error_of(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code
    return capsys.readouterr().err


def test_it_writes_a_package_with_a_short_backend(tmp_path):
    command = [sys.executable, "-m", "ferrule", "new-backend", "my_npu2"]
    assert "pytest ferrule-my-npu2" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    folder = tmp_path / "ferrule-my-npu2"
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert project["entry-points"] == {"ferrule": {"my_npu2": "ferrule_my_npu2"}}
    assert len((folder / "ferrule_my_npu2.py").read_text().splitlines()) <= 30
    assert runpy.run_path(folder / "ferrule_my_npu2.py")["ferrule_describe_backend"]().name == "my_npu2"
    assert runpy.run_path(folder / "test_my_npu2.py")["TestConformance"].backend == "my_npu2"


@pytest.mark.parametrize("name", ["", "2d", "My", "a-b", "a b", "../up", "a_", "a__b", "né", "a\n"])
def test_a_bad_name_is_refused(name, tmp_path, capsys):
    assert f"{name!r} cannot name a backend" in error_of(capsys, "new-backend", name)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", [*(info.name for info in ferrule.backends()), "runtime"])
def test_a_taken_name_is_refused(name, tmp_path, capsys):
    assert f"{name!r} is taken" in error_of(capsys, "new-backend", name)
    assert not any(tmp_path.iterdir())


def test_the_name_of_an_importable_module_is_refused(tmp_path, monkeypatch, capsys):
    (tmp_path / "ferrule_mine.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert "taken by the module ferrule_mine" in error_of(capsys, "new-backend", "mine")


def test_nothing_is_overwritten(tmp_path, capsys):
    main(["new-backend", "mine"])
    edited = tmp_path / "ferrule-mine/ferrule_mine.py"
    edited.write_text("my work")
    assert "ferrule-mine exists already" in error_of(capsys, "new-backend", "mine")
    assert edited.read_text() == "my work"


def test_a_folder_that_cannot_be_made_gives_one_line(capsys):
    assert error_of(capsys, "new-backend", "a" * 300).count("\n") == 1


def test_no_subcommand_gives_the_usage(capsys):
    assert "new-backend" in error_of(capsys)
