import csv
import os

import pandas as pd
import pytest

from penlogit.files import format_csv, write_atomic, write_csv


def test_failed_write_keeps_old_file_and_removes_temporary_file(tmp_path, monkeypatch):
    path = write_atomic(tmp_path / "new" / "file.txt", "血压")

    def raise_disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        write_atomic(path, "replacement")
    assert path.read_text("utf-8") == "血压"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1"])
def test_csv_escapes_formulas_in_cells_labels_and_index_names(formula):
    table = pd.DataFrame(
        {formula: [formula], "category": pd.Categorical([formula]), "x": [-1.5], "text": ["-9"]},
        index=pd.MultiIndex.from_tuples([(formula, 1)], names=[formula, "n"]),
    )
    escaped = "'" + formula
    assert list(csv.reader(format_csv(table).splitlines())) == [
        [escaped, "n", escaped, "category", "x", "text"],
        [escaped, "1", escaped, escaped, "-1.5", "-9"],
    ]
    assert table.iloc[0, 0] == formula


def test_csv_omits_unnamed_integer_index():
    assert format_csv(pd.DataFrame({"a": [1, 2, 3]}).iloc[[2, 0]]) == "a\n3\n1\n"


@pytest.mark.parametrize(("name", "has_bom"), [("urée µmol/L", True), ("urea", False)])
def test_csv_has_byte_order_mark_only_if_not_ascii(name, has_bom, tmp_path):
    table = pd.DataFrame({name: [1.5]})
    path = write_csv(table, tmp_path / "table.csv")
    assert path.read_bytes() == b"\xef\xbb\xbf" * has_bom + f"{name}\n1.5\n".encode()
    pd.testing.assert_frame_equal(pd.read_csv(path), table)
