import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pyreadstat
import pytest
import xlsxwriter
import xlwt
from clinical_tables import load_cohort, load_schema
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import CoveredTableCell, Table, TableCell, TableRow
from odf.text import P

from penlogit import analyze
from penlogit.clinical.external import validate
from penlogit.clinical.io.reader import read_table
from penlogit.clinical.schema.inspection import inspect_table
from penlogit.errors import InputError

WORKBOOK_FORMATS = ["xlsx", "xls", "ods"]
# No Python library writes sas7bdat or sas7bcat. These synthetic files are from ReadStat 1.1.8.
SAS_FIXTURES = Path(__file__).parent / "sas"


def write_workbook(path, rows, merged_ranges=(), hidden_rows=()):
    """Write `rows`, with None for an empty cell. A range is (top, left, bottom, right)."""
    if path.suffix == ".ods":
        return write_ods(path, rows, merged_ranges, hidden_rows)
    workbook = xlwt.Workbook() if path.suffix == ".xls" else openpyxl.Workbook()
    is_xls = path.suffix == ".xls"
    sheet = workbook.add_sheet("Data", cell_overwrite_ok=True) if is_xls else workbook.active
    for top, left, bottom, right in merged_ranges:
        if is_xls:
            sheet.merge(top, bottom, left, right)
        else:
            sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            if cell is not None:
                sheet.write(i, j, cell) if is_xls else sheet.cell(i + 1, j + 1, cell)
    for i in hidden_rows:
        (sheet.row(i) if is_xls else sheet.row_dimensions[i + 1]).hidden = True
    workbook.save(path)
    return path


def write_ods(path, rows, merged_ranges, hidden_rows):
    spans = {
        (top, left): (bottom - top + 1, right - left + 1)
        for top, left, bottom, right in merged_ranges
    }
    document, table = OpenDocumentSpreadsheet(), Table(name="Data")
    for i, cells in enumerate(rows):
        row = TableRow(visibility="collapse" if i in hidden_rows else "visible")
        for j, value in enumerate(cells):
            height, width = spans.get((i, j), (1, 1))
            span = {"numberrowsspanned": height, "numbercolumnsspanned": width}
            if value is None:
                cell = CoveredTableCell()
            elif isinstance(value, str):
                cell = TableCell(valuetype="string", **span)
                cell.addElement(P(text=value))
            else:
                cell = TableCell(valuetype="float", value=value, **span)
            row.addElement(cell)
        table.addElement(row)
    document.spreadsheet.addElement(table)
    document.save(path)
    return path


def list_rows(table):
    return [
        list(table.columns),
        *table.astype(object).where(table.notna(), None).to_numpy().tolist(),
    ]


def fill_text(table):
    return table.fillna({name: "" for name in table.select_dtypes("str")})


WRITERS = {
    "a.csv": lambda table, path: table.to_csv(path, index=False),
    "b.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "a.tsv": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "a.txt": lambda table, path: table.to_csv(path, index=False, sep=" ", na_rep="NA"),
    **{
        f"a.{suffix}": lambda table, path: write_workbook(path, list_rows(table))
        for suffix in WORKBOOK_FORMATS
    },
    "a.sav": lambda table, path: pyreadstat.write_sav(fill_text(table), path),
    "a.zsav": lambda table, path: pyreadstat.write_sav(fill_text(table), path, compress=True),
    "a.dta": lambda table, path: pyreadstat.write_dta(fill_text(table), path),
    "114.dta": lambda table, path: (
        fill_text(table).astype({"crp": "float32"}).to_stata(path, write_index=False, version=114)
    ),
    "a.xpt": lambda table, path: pyreadstat.write_xport(fill_text(table), path),
}


@pytest.mark.parametrize("seed", range(4))
def test_same_table_in_each_format_gives_the_same_model(seed, patients, fast_options, tmp_path):
    rng = np.random.default_rng(seed)
    table = patients(120 + 20 * seed, seed)
    table["ratio"] = (rng.lognormal(size=len(table)) + table.ill).round(3)
    table["stage"] = rng.choice(["T1", "T2", "not known"], len(table))
    table["subject"] = rng.permutation(len(table)) // 2 + 1
    table.loc[rng.random(len(table)) < 0.1, "age"] = 999
    for name in ("crp", "smoking"):
        table[name] = table[name].mask(rng.random(len(table)) < 0.1)
    options = fast_options | {"methods": ["Ridge", "Additive"][seed % 2]}
    expected = analyze(table, "ill", **options).model
    assert expected.variables
    for file_name, write in WRITERS.items():
        write(table, tmp_path / file_name)
        assert analyze(tmp_path / file_name, "ill", **options).model == expected, file_name


def test_sas7bdat_gives_the_same_model_as_csv(fast_options):
    sas, csv = SAS_FIXTURES / "patients.sas7bdat", SAS_FIXTURES / "patients.csv"
    assert analyze(sas, "ill", **fast_options).model == analyze(csv, "ill", **fast_options).model


def test_sas_catalog_beside_the_data_gives_the_value_labels():
    column = load_schema(SAS_FIXTURES / "labelled.sas7bdat", None)["sex"]
    assert (column.levels, column.description) == (["Female", "Male"], "Sex at birth")
    assert column.missing_markers == {".R": 1}


@pytest.mark.parametrize("suffix", WORKBOOK_FORMATS)
def test_merged_cells_have_the_value_that_the_sheet_shows(suffix, tmp_path):
    rows = [
        ["Ward export", None, None, None, None],
        ["who", "Left eye", None, "Right eye", None],
        [None, "pressure", "acuity", "pressure", "field"],
        ["K1", 15, 0.8, 16, 3],
        [None, 17, None, 18, 4],
        ["K2", 19, 0.5, 20, 5],
    ]
    merged = [(0, 0, 0, 4), (1, 0, 2, 0), (1, 1, 1, 2), (1, 3, 1, 4), (3, 0, 4, 0), (3, 2, 4, 2)]
    table = read_table(write_workbook(tmp_path / f"a.{suffix}", rows, merged))
    assert list(table.columns) == [
        "who",
        "Left eye pressure",
        "acuity",
        "Right eye pressure",
        "field",
    ]
    assert table.columns["acuity"].description == "Left eye"
    assert table.columns["who"].encode_labels().indices.tolist() == [0, 0, 1]
    assert table.read_numbers("acuity").tolist() == [0.8, 0.8, 0.5]
    assert table.row_numbers.tolist() == [4, 5, 6]


@pytest.mark.parametrize("suffix", WORKBOOK_FORMATS)
def test_hidden_rows_are_used_and_counted(suffix, patients, tmp_path):
    path = write_workbook(tmp_path / f"a.{suffix}", list_rows(patients()), hidden_rows=range(3, 10))
    schema = inspect_table(path, "ill")
    assert len(schema.y) == 160 and schema.notes == [
        "Used the rows that are hidden or filtered in the sheet: 7."
    ]


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter"])
def test_formulas_without_saved_values_are_rejected(writer, patients, fast_options, tmp_path):
    table = patients().assign(crp=[f"=A{row}/10" for row in range(2, 162)])
    table.to_excel(path := tmp_path / "a.xlsx", index=False, engine=writer)
    model = analyze(patients(), "ill", **fast_options).model
    for read in (load_cohort, model.predict_proba):
        with pytest.raises(
            InputError, match="'crp', from row 2: the formulas have no saved values"
        ):
            read(path)
    assert len(load_cohort(path, drop="crp").variables) == 3


def test_saved_formula_values_are_read_and_errors_are_counted(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["dose", "index"])
        for row, value in enumerate([2.5, 0, "#DIV/0!", "#N/A", 4], 1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, "=1/A2", None, value)
    column = load_schema(tmp_path / "a.xlsx", None)["index"]
    np.testing.assert_array_equal(column.values, [2.5, 0, np.nan, np.nan, 4])
    assert column.missing_markers == {"#DIV/0!": 1, "#N/A": 1}


def test_sheet_with_a_distant_cell_is_rejected(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD1048576"] = "a", 1
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "a.xlsx")


@pytest.fixture
def coded_table(patients):
    table = patients(300)
    table["smoking"] = table.smoking.map({"never": 1, "former": 2, "current": 3})
    return table.assign(pain=np.arange(300) % 11, visit=datetime.date(2024, 5, 1))


VALUE_LABELS = {
    "smoking": {1: "never", 2: "former", 3: "current"},
    "ill": {0: "Control", 1: "Case"},
    "pain": {0: "none", 10: "worst"},
}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_declared_missing_values_are_used(
    suffix, coded_table, fast_options, tmp_path
):
    path, table = tmp_path / f"a.{suffix}", coded_table.astype({"age": object})
    labels = {"variable_value_labels": VALUE_LABELS, "column_labels": {"crp": "CRP, mg/L"}}
    if suffix == "sav":
        table.loc[:2, "age"] = [70.5, -8, -7]
        ranges = {"age": [70.5, {"lo": -9, "hi": -1}]}
        pyreadstat.write_sav(table.astype({"age": float}), path, missing_ranges=ranges, **labels)
    else:
        table.loc[:2, "age"] = ["a", "b", "b"]
        pyreadstat.write_dta(table, path, missing_user_values={"age": ["a", "b"]}, **labels)
    schema = load_schema(path)
    assert schema["smoking"].levels == ["never", "current", "former"]
    assert (schema["pain"].role, schema["visit"].role) == ("measurement", "date")
    assert schema["crp"].description == "CRP, mg/L"
    assert np.isnan(schema["age"].values).sum() == sum(schema["age"].missing_markers.values()) == 3

    result = analyze(path, "ill", **fast_options)
    assert result.model.outcome.positive == ["Case"] and "smoking" in result.selected
    for positive in ("Case", 1):
        assert load_cohort(path, positive=positive).y.tolist() == coded_table.ill.tolist()
    # The same patients, exported without their labels.
    np.testing.assert_allclose(result.model.predict_proba(coded_table[3:])[:, 1], result.risk[3:])
    assert validate(result.model, coded_table).y.tolist() == coded_table.ill.tolist()


@pytest.mark.parametrize("file_name", ["a.xlsx", "a.xls", "a.ods", "a.sav", "a.dta"])
def test_truncated_file_is_rejected_with_its_format(file_name, patients, tmp_path):
    WRITERS[file_name](patients(), path := tmp_path / file_name)
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(InputError, match="is not a readable"):
        read_table(path)
