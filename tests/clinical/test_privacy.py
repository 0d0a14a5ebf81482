import re

import numpy as np
import pytest

from penlogit import analyze
from penlogit.clinical.external import validate


@pytest.fixture(scope="module")
def shared_outputs(patients, fast_options, tmp_path_factory):
    """Analyze and validate a table with identifiers; return (table, result, shared text)."""
    directory = tmp_path_factory.mktemp("home_of_dr_zyx")
    rng, table = np.random.default_rng(0), patients(28, seed=3)
    table = table.assign(
        who=[f"Zq{'abcdefg'[i % 7]} Xv{'hijk'[i // 7]}" for i in range(28)],
        insurance=rng.integers(10**9, 10**10, 28),
        chart=rng.integers(10**6, 10**7, 28),
        trade=["Zqlighthouse keeper", "Zqbishop", *["clerk", "farmer"] * 13],
        ill=np.arange(28) % 2,
    ).loc[np.repeat(range(28), 6)]
    table["marker"] = rng.normal(50 + 12 * table.ill, 5)
    table["letter"] = ["Zqcalled her sister", "Zqleft the country"] + [""] * 166
    table.to_csv(path := directory / "table.csv", index=False)
    (directory / "groups.csv").write_text("age,history\n")
    options = fast_options | {"methods": "Additive", "keep": "trade,marker"}
    result = analyze(path, "ill", out=directory / "a", groups=directory / "groups.csv", **options)
    validate(directory / "a/model.json", path, out=directory / "b")
    shared_paths = [directory / name for name in ("a/report.html", "a/model.json", "b/report.html")]
    text = "\n".join(shared_path.read_text("utf-8") for shared_path in shared_paths)
    return table, result, re.sub(r'base64,[^"]+', "", text)


def test_shared_files_hold_no_name_free_text_record_number_or_path(shared_outputs):
    table, result, text = shared_outputs
    assert "trade" in result.selected and "farmer" in text and result.schema.patient_count == 28
    assert not re.findall("Zq|Xv|home_of_dr_zyx", text)
    for number in [*table.insurance, *table.chart]:
        assert str(number) not in text and f"{number:,}" not in text


def test_ranges_and_knots_are_rounded(shared_outputs):
    table, result, text = shared_outputs
    (marker,) = (variable for variable in result.model.variables if variable.name == "marker")
    statistics = [*marker.knots, *marker.usual, *marker.supported, marker.typical]
    assert statistics == [float(f"{value:.3g}") for value in statistics]
    assert f"{np.floor(table.marker.min()):.0f} to {np.ceil(table.marker.max()):.0f};" in text
