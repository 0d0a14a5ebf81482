import gzip
import re

import numpy as np
import pandas as pd
import pytest
from clinical_tables import assert_same_cohort, load_cohort, load_schema

from penlogit.clinical.io import table as table_module
from penlogit.clinical.io.column import Column
from penlogit.clinical.io.reader import read_table
from penlogit.errors import InputError


@pytest.fixture
def write_csv(tmp_path):
    def write_table(content, encoding="utf-8"):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return write_table


CSV_VARIANTS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "byte-order mark": lambda text: "\ufeff" + text,
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: text.replace("\n", "\n\n", 3) + ",,,,\n \n",
    "title": lambda text: "Ward 4 export,,,,\nPrinted,today\n\n" + text,
    "excel hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "padding": lambda text: text.replace(",", " ,\t"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "excel hint with another delimiter": lambda text: "sep=^\n" + text.replace(",", "^"),
    "spaces": lambda text: text.replace(",", " "),
    "aligned spaces": lambda text: re.sub(r"([^,\n]+),?", lambda cell: f"{cell[1]:>9} ", text),
    "spaces and decimal commas": lambda text: text.replace(",", " ").replace(".", ","),
    "trailing separator below the header": lambda text: re.sub(r"(\d)\n", r"\1,\n", text),
    "full-width digits": lambda text: text.replace("7", "７"),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_dialects_give_the_same_cohort(variant, patients, write_csv):
    text = CSV_VARIANTS[variant](patients().to_csv(index=False, lineterminator="\n"))
    assert_same_cohort(load_cohort(write_csv(text)), load_cohort(patients()))


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["年龄", "血压", "吸烟", "体重"], "gbk"),
        (["возраст", "белок", "курение", "шум"], "cp1251"),
        (["Größe", "Créatinine", "Âge", "durée"], "cp1252"),
        (["âge", "fièvre", "tabac", "fréquence"], "cp1252"),
        (["age", "crp", "吸烟", "noise"], "gbk"),
        (["年齢", "血圧", "喫煙", "体重"], "cp932"),
        (["나이", "혈압", "흡연", "체중"], "cp949"),
        (["Sië", "Rélä-Soçgöfî", "c", "d"], "utf-8"),
        (["年龄", "белок", "Âge", "d"], "utf-16"),
    ],
)
def test_encodings_are_detected_and_named(names, encoding, patients, write_csv):
    path = write_csv(patients().set_axis([*names, "ill"], axis=1), encoding)
    cohort = load_cohort(path)
    assert [variable.name for variable in cohort.variables] == names
    assert encoding.replace("gbk", "gb18030") in read_table(path).source


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [(["是", "否"], "gbk"), (["да", "нет"], "cp1251"), (["élevé", "bas"], "cp1252")],
)
def test_encoding_is_detected_from_labels_alone(labels, encoding, patients, write_csv):
    path = write_csv(patients().assign(smoking=np.resize(labels, 160)), encoding)
    assert set(load_schema(path)["smoking"].levels) == set(labels)


@pytest.mark.parametrize("name", ["urea µmol/L", "fever °C", "mass kg/m²"])
def test_unit_symbol_in_a_western_code_page_is_read_as_typed(name, patients, write_csv):
    assert name in read_table(write_csv(patients().rename(columns={"crp": name}), "cp1252")).columns


def test_encoding_option_overrides_detection(patients, write_csv):
    path = write_csv(patients().rename(columns={"age": "płeć"}), "cp1250")
    assert load_cohort(path, encoding="cp1250").variables[0].name == "płeć"
    with pytest.raises(InputError, match="cannot be read as utf-8"):
        load_cohort(path, encoding="utf-8")


def test_sheet_option_reads_titled_table_from_second_sheet(patients, tmp_path):
    table, path = patients().assign(gravity=np.resize([1.005, 1.025], 160)), tmp_path / "a.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as workbook:
        pd.DataFrame({"About": ["ward 4"]}).to_excel(workbook, sheet_name="Notes", index=False)
        table.to_excel(workbook, sheet_name="Data", index=False, startrow=2, startcol=1)
        workbook.sheets["Data"]["B1"] = "Ward 4"
        workbook.sheets["Data"]["C4"] = str(table.crp[0]).replace(".", ",")
    assert_same_cohort(load_cohort(path, sheet="Data"), load_cohort(table))
    with pytest.raises(InputError, match="no column 'ill'.*--sheet"):
        load_cohort(path)


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("a,b\n1.020,1", None, 1.02),
        ("a;b\n1,020;0,5", None, 1.02),
        ("a;b\n1.020;0,5", None, 1020),
        ('a,b\n"1,020",0.5', None, 1020),
        ("a;b\n1.020,5;1", None, 1020.5),
        ("a;b\n1 020;1", None, 1020),
        ("a;b\n1.020;1", ",", 1020),
        ("a;b\n1,020;0,5\n1,020,300;1", None, 1020),
        ("a;b\n8,120;0,5\n850;1\n640;1\n900;1", None, 8120),
        ('a,b\n"8,120","2,3"\n"4,400",2\n"5,500",3', None, None),
        ("a;b\n1.020;1", None, None),
        ('a,b\n"1,020",1', None, None),
    ],
)
def test_decimal_mark_is_inferred_or_reported_as_ambiguous(text, decimal, expected, write_csv):
    table = read_table(write_csv(text), decimal=decimal)
    if expected is None:
        with pytest.raises(InputError, match="column 'a', row 2.*--decimal"):
            table.read_numbers("a")
    else:
        assert table.read_numbers("a")[0] == expected


def test_missing_markers_and_label_spellings_are_normalized(patients, write_csv):
    table = patients().astype(object)
    table.loc[:3, "crp"] = ["?", "NA", "", "\t?"]
    table["pain"] = np.resize(["None", "Mild", "mild ", "\tMild", "?"], 160)
    table["gene"] = np.resize(["AA", "Aa", "aa"], 160)
    cohort = load_cohort(write_csv(table))
    assert cohort.to_frame().isna().sum().tolist() == [0, 4, 0, 0, 32, 0]
    assert [variable.levels for variable in cohort.variables[4:]] == [
        ["None", "Mild"],
        ["AA", "Aa", "aa"],
    ]


@pytest.mark.parametrize("cell", ["<0.5", "12 mg", "inf", "1.99.", "1_0", "10²"])
def test_non_numeric_cell_in_numeric_column_is_reported(cell, patients, write_csv):
    table = patients().astype(object)
    table.loc[7, "crp"] = cell
    with pytest.raises(InputError, match=f"column 'crp', row 9: '{re.escape(cell)}'"):
        load_cohort(write_csv(table))
    assert np.isnan(load_cohort(write_csv(table), missing=cell).values[7, 1])


def test_numbers_that_all_have_a_unit_are_not_categories(patients):
    with pytest.raises(InputError, match="column 'crp', row 1"):
        load_cohort(patients().assign(crp=lambda t: t.crp.astype(str) + " mg"))


def test_data_row_is_rejected_as_header(patients, write_csv):
    path = write_csv(patients().to_csv(index=False, header=False))
    with pytest.raises(InputError, match="--no-header"):
        load_cohort(path, "1")
    np.testing.assert_array_equal(
        load_cohort(path, "V5", header=False).values, load_cohort(patients()).values
    )


def test_variable_groups_are_read_from_file(patients, write_csv):
    path = write_csv("variable;group\nAge;history\nsmoking;history\n")
    assert load_cohort(patients(), groups=path).group_of == {"age": "history", "smoking": "history"}
    with pytest.raises(InputError, match="row 1.*no column 'aeg'"):
        load_cohort(patients(), groups=write_csv("aeg,history\ncrp,blood\n"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,b,c\n", "no rows"),
        ("a,b,c\n1,2,3\n1,2,3,4\n1,2,3\n", "row 3 has 4 cells"),
        ("a,b,c\n1,2,3\n1,2,3\n1,2", "row 4 has 2 cells"),
        ('a,b,c\n1,2,"x\n1,2,y\n1,2,z"\n1,2,3\n', "row 2 has a quotation mark"),
        ("PK\x03\x04 cut short", "not a readable xlsx"),
    ],
)
def test_malformed_file_is_rejected_with_its_cause(text, cause, write_csv):
    with pytest.raises(InputError, match=cause):
        read_table(write_csv(text))


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_table_above_size_limit_is_rejected(limit, patients, write_csv, monkeypatch):
    monkeypatch.setattr(table_module, limit, 100)
    with pytest.raises(InputError, match="too large"):
        read_table(write_csv(patients()))


@pytest.mark.parametrize("last_column", ["noise", "empty"])
@pytest.mark.parametrize("delimiter", ["\t", " "])
def test_r_row_names_do_not_shift_the_columns(last_column, delimiter, patients, write_csv):
    table = patients().assign(extra=patients().noise if last_column == "noise" else np.nan)
    missing = "" if delimiter == "\t" else "NA"
    path = write_csv(
        table.rename(lambda i: i + 1).to_csv(sep=delimiter, index_label=False, na_rep=missing)
    )
    assert_same_cohort(load_cohort(path), load_cohort(table))


@pytest.mark.parametrize("name", ["subject no", "PatientID", "N", "#", "№", "index", "Case", "MRN"])
def test_trailing_separator_after_an_id_column_is_not_row_names(name, patients, write_csv):
    header, rows = patients().to_csv(index_label=name, lineterminator="\n").split("\n", 1)
    path = write_csv(header + "\n" + rows.replace("\n", ",\n"))
    assert_same_cohort(load_cohort(path), load_cohort(patients()))


def test_columns_that_share_a_name_are_numbered(patients, write_csv):
    table = patients().set_axis(["level", "level", "smoking", "noise", "ill"], axis=1)
    path = write_csv(pd.concat([table, table.ill], axis=1))
    cohort = load_cohort(path)
    assert [x.name for x in cohort.variables] == ["level (1)", "level (2)", "smoking", "noise"]
    np.testing.assert_array_equal(cohort.values, load_cohort(patients()).values)
    assert len(load_cohort(path, drop="level").variables) == 2
    with pytest.raises(InputError, match=r"did you mean 'level \(1\)', 'level \(2\)'"):
        load_cohort(path, "level")


def test_quoted_cell_may_hold_line_breaks_and_commas(patients, write_csv):
    table = patients().assign(history="")
    table.loc[2, "history"] = 'seen twice\nfever, cough, rash, "tired", pale, thin\nsent home'
    assert_same_cohort(load_cohort(write_csv(table)), load_cohort(patients()))


def test_two_header_rows_in_csv_are_combined(patients, write_csv):
    rows = patients()[["smoking", "age", "crp", "noise", "ill"]].to_csv(index=False, header=False)
    path = write_csv("smoking,Measured,,,ill\n,age,crp,noise,\n" + rows)
    assert list(read_table(path).columns) == ["smoking", "age", "crp", "noise", "ill"]
    assert len(read_table(path).row_numbers) == 160


def test_error_cells_and_tagged_values_are_missing_and_counted(patients, write_csv):
    table = patients().astype(object)
    table.loc[:5, "crp"] = [".a", ".a", ".z", "#DIV/0!", "#VALUE!", ""]
    column = load_schema(write_csv(table))["crp"]
    assert np.isnan(column.values).tolist() == [True] * 6 + [False] * 154
    assert column.missing_markers == {".a": 2, ".z": 1, "#DIV/0!": 1, "#VALUE!": 1}


@pytest.mark.parametrize(("code", "value"), [("4.25.", 4.25), ("10²", 102)])
def test_text_missing_code_does_not_erase_numbers(code, value, patients, write_csv):
    table = patients().astype(object)
    table.loc[:3, "crp"] = [code, value, value, value]
    values = read_table(write_csv(table)).read_numbers("crp", [code])
    assert np.isnan(values).sum() == 1 and values[1:4].tolist() == [value] * 3


def test_multiple_choice_answers_are_categories_beside_thousands(patients, write_csv):
    counts = np.resize([720, 8_415, 950, 12_003, 610, 4_770, 23_118], 160)
    table = patients()[["age", "ill"]].assign(
        leukocytes=[f"{count:,}" for count in counts], drugs=np.resize(["1", "1,4", "4", "2"], 160)
    )
    schema = load_schema(write_csv(table))
    assert schema["leukocytes"].values.tolist() == counts.tolist()
    assert sorted(schema["drugs"].levels) == ["1", "1,4", "2", "4"]


@pytest.mark.parametrize("cells", [["1", "1,5", "2", "2,5", "5"], ["1", "1,2", "1,3", "1,4"]])
def test_short_decimals_are_not_multiple_choice_answers(cells, patients, write_csv):
    schema = load_schema(write_csv(patients().assign(dose=np.resize(cells, 160))))
    assert schema["dose"].values[:3].tolist() == [float(x.replace(",", ".")) for x in cells[:3]]


def test_label_with_equals_sign_can_be_named_in_every_option(patients):
    table = patients().assign(**{"grade=who": np.resize(["1=low", "2=high", "7=lost"], 160)})
    table["ill"] = np.where(table.index < 4, "8=unknown", np.take(["a=well", "b=sick"], table.ill))
    for missing in ("8=unknown", "ill=8=unknown"):
        cohort = load_cohort(
            table,
            positive="b=sick",
            negative="a=well",
            missing=[missing, "grade=who=7=lost"],
            reference="grade=who=2=high",
        )
        assert cohort.y.tolist() == patients().ill[4:].tolist()
        assert cohort.variables[-1].levels == ["2=high", "1=low"]
    with pytest.raises(InputError, match="no column 'aeg'"):
        load_cohort(table, missing="aeg=999")


@pytest.mark.parametrize(
    ("file_name", "content", "format_name"),
    [
        ("cohort.RData", gzip.compress(b"RDX3\nX\n"), "RData"),
        ("cohort.rds", gzip.compress(b"X\n"), "RDS"),
        ("cohort.txt", b"% A comment\n@RELATION heart\n@attribute a numeric\n@data\n1\n", "ARFF"),
        ("cohort.csv.gz", gzip.compress(b"a,b\n1,2\n"), "gzip"),
        ("cohort.parquet", b"PAR1\x15\x04\x15\x00\x00\x01", "parquet"),
        ("cohort.csv", b"%PDF-1.4\n", "PDF"),
        ("cohort.db", b"SQLite format 3\x00\x10\x00", "sqlite3"),
        ("cohort.json", b'[{"a": 1, "b": 2}]', "JSON"),
        ("cohort.xls", b"<html><table><tr><td>a</td></tr></table></html>", "HTML"),
        ("cohort.bin", bytes(range(32)) * 9, "binary .bin"),
    ],
)
def test_unsupported_format_is_named(file_name, content, format_name, tmp_path):
    (tmp_path / file_name).write_bytes(content)
    with pytest.raises(InputError, match=f"is an? {format_name} file") as error:
        read_table(tmp_path / file_name)
    assert "--encoding" not in str(error.value)


def test_long_column_of_nearly_distinct_cells_still_merges_its_repeats():
    numbers = np.random.default_rng(0).permutation(60_000) // 2
    column = Column.from_cells([f"K{number}" for number in numbers])
    labels = column.encode_labels()
    assert len(labels.names) == 30_000
    assert [labels.names[index] for index in labels.indices] == [f"K{x}" for x in numbers]
