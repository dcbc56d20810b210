"""The program cache."""

import errno
import hashlib
from pathlib import Path
from types import SimpleNamespace

import pyopencl as cl
import pytest

from ferrule.errors import BackendError
from ferrule_cl import programs
from ferrule_cl.discovery import default_device

SOURCE = "kernel void one(global int *x) { *x = 1; }"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    default_device()
    monkeypatch.setenv("FERRULE_CL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def build(monkeypatch):
    """Builds SOURCE, and says whether the program came from source or from a binary."""
    made, program = [], programs.Program
    monkeypatch.setattr(programs, "Program", lambda *arguments: made.append(arguments) or program(*arguments))

    def origin():
        assert cl.Kernel(programs.build(default_device().context, SOURCE), "one").num_args == 1
        return "source" if made[-1][1] == SOURCE else "binary"

    return origin


def test_a_program_is_compiled_once(folder, build):
    assert [build(), build()] == ["source", "binary"]
    assert len(list(folder.iterdir())) == 1


def test_the_key_covers_source_options_device_and_driver():
    def key(source="a", options="b", name="c", version="d", driver_version="e", platform=("f", "g")):
        platform = SimpleNamespace(name=platform[0], version=platform[1])
        device = SimpleNamespace(name=name, version=version, driver_version=driver_version, platform=platform)
        return programs.cache_key(source, options, device)

    changed = [key(**{part: "x"}) for part in ("source", "options", "name", "version", "driver_version")]
    changed += [key(platform="xg"), key(platform="fx"), key(source="ab", options="")]
    assert key() == key()
    assert len({key(), *changed}) == 1 + len(changed)


def test_an_entry_appears_only_by_rename(folder, build, monkeypatch):
    renames, replace = [], Path.replace

    def watched(draft, entry):
        renames.append((entry.exists(), draft.read_bytes()))
        return replace(draft, entry)

    monkeypatch.setattr(Path, "replace", watched)
    build()
    [entry] = folder.iterdir()
    assert renames == [(False, entry.read_bytes())]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]],
    ids=["emptied", "truncated", "one bit"],
)
def test_a_damaged_entry_is_rebuilt(folder, build, damage):
    build()
    [entry] = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [build(), build()] == ["source", "binary"]


def test_a_binary_that_the_driver_rejects_is_rebuilt(folder, build):
    build()
    [entry] = folder.iterdir()
    binary = b"not a program, though its digest is right"
    entry.write_bytes(hashlib.sha256(binary).digest() + binary)
    assert [build(), build()] == ["source", "binary"]


def test_a_read_only_folder_is_read_and_never_fails(folder, build, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError  # File modes would not stop root.

    build()
    monkeypatch.setattr("os.mkdir", refuse)
    assert build() == "binary"
    next(folder.iterdir()).unlink()
    assert [build(), build()] == ["source", "source"]


def test_a_full_disk_leaves_nothing_behind(folder, build, monkeypatch):
    def fill(path, content, write=Path.write_bytes):
        write(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert [build(), build()] == ["source", "source"]
    assert not list(folder.iterdir())


def test_a_file_in_the_folders_place_is_left_alone(folder, build):
    folder.write_text("mine")
    assert [build(), build()] == ["source", "source"]
    assert folder.read_text() == "mine"


def test_a_failed_build_gives_the_compilers_words_and_no_entry(folder):
    with pytest.raises(BackendError, match=r"could not build a kernel.*nonsense"):
        programs.build(default_device().context, "kernel void broken(void) { nonsense = 1; }")
    assert not folder.exists()
