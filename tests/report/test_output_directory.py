import json
from pathlib import Path

import pytest

from penlogit.errors import InputError
from penlogit.report.output_directory import MANIFEST_NAME, OutputDirectory, read_files

OLD_FILES = {"model.json": b"old", "figures/09_a.png": b"old", "figures/tables/09_b.csv": b"old"}
NEW_FILES = {"model.json": b"new", "figures/tables/09_b.csv": b"new", "figures/09_c.png": b"new"}


@pytest.fixture
def output(tmp_path):
    output = OutputDirectory(tmp_path / "out", "analyze", "09_")
    output.replace_results(OLD_FILES)
    return output


def read_results(output):
    return {name: data for name, data in read_files(output.path).items() if name != MANIFEST_NAME}


def test_only_recorded_files_are_replaced_or_removed(output):
    (output.path / "figures/09_user.png").write_bytes(b"user")
    output.replace_results(NEW_FILES)
    assert read_results(output) == NEW_FILES | {"figures/09_user.png": b"user"}


def test_unrecorded_file_with_a_result_name_is_not_replaced(output):
    (output.path / "figures/09_c.png").write_bytes(b"user")
    with pytest.raises(InputError, match="09_c.png is not from an earlier `penlogit analyze`"):
        output.replace_results(NEW_FILES)
    assert read_results(output) == OLD_FILES | {"figures/09_c.png": b"user"}


@pytest.mark.parametrize("locked_name", [*OLD_FILES, "figures/09_c.png"])
@pytest.mark.parametrize("is_locked_after_check", [False, True])
def test_locked_file_leaves_all_the_old_results(
    is_locked_after_check, locked_name, output, monkeypatch
):
    before, replace = read_files(output.path), Path.replace

    def replace_unless_locked(source, target):
        # `check_writable` probes for a lock by renaming a file to itself.
        passes_probe = is_locked_after_check and source == target
        if output.path / locked_name in (source, target) and not passes_probe:
            raise PermissionError(13, "Permission denied", locked_name)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    with pytest.raises(InputError, match=f"{locked_name}.*close any program"):
        output.replace_results(NEW_FILES)
    assert read_files(output.path) == before


def test_manifest_cannot_name_a_file_outside_the_directory(output, tmp_path):
    (outside := tmp_path / "user.csv").write_text("user")
    files = [*OLD_FILES, "../user.csv", str(outside)]
    (output.path / MANIFEST_NAME).write_text(json.dumps({"command": "analyze", "files": files}))
    output.replace_results(NEW_FILES)
    assert outside.read_text() == "user"


def test_directory_of_version_0_5_is_recognized_from_its_report(output):
    (output.path / MANIFEST_NAME).unlink()
    (output.path / "figures/09_user.png").write_bytes(b"user")
    report = '<figure id="09_a"><div></div></figure><figure id="09_b"><figcaption>'
    (output.path / "report.html").write_text(report)
    with pytest.raises(InputError, match="choose another --out"):
        OutputDirectory(output.path, "validate", "10_").replace_results({"report.html": b"new"})
    output.replace_results(NEW_FILES | {"report.html": b"new"})
    assert read_results(output) == NEW_FILES | {
        "report.html": b"new",
        "figures/09_user.png": b"user",
    }
