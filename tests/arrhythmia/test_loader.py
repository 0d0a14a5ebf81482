"""Locating, downloading and parsing the Arrhythmia file, with a local HTTP server."""

import hashlib
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import requests

from penlogit.datasets import arrhythmia
from penlogit.datasets.arrhythmia import FILE_NAME, DataUnavailable, load_arrhythmia
from penlogit.errors import InputError

# Two synthetic patients whose values are the attribute numbers of UCI's description.
ATTRIBUTES = ",".join(map(str, range(1, 280)))
CONTENT = f"{ATTRIBUTES},1\n{ATTRIBUTES.replace(',14,', ',?,')},10\n".encode()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Run in an empty directory with a local mirror, and yield the path of the file it serves."""
    served_directory = tmp_path / "served"
    served_directory.mkdir()
    (served_directory / FILE_NAME).write_bytes(CONTENT)
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served_directory)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PENLOGIT_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    url = f"http://127.0.0.1:{server.server_port}/{FILE_NAME}"
    monkeypatch.setenv("PENLOGIT_ARRHYTHMIA_URL", url)
    monkeypatch.setattr(arrhythmia, "SHA256", hashlib.sha256(CONTENT).hexdigest())
    yield served_directory / FILE_NAME
    server.shutdown()
    server.server_close()


@pytest.fixture
def uci_paths(mirror, monkeypatch):
    """Route UCI's URLs to the local server. Return the paths of its zip and plain files."""
    local_origin = os.environ["PENLOGIT_ARRHYTHMIA_URL"].removesuffix(FILE_NAME)
    monkeypatch.delenv("PENLOGIT_ARRHYTHMIA_URL")
    get = requests.get

    def get_locally(url, **options):
        return get(local_origin + url.removeprefix("https://archive.ics.uci.edu/"), **options)

    monkeypatch.setattr(requests, "get", get_locally)
    zip_path = mirror.parent / "static/public/5/arrhythmia.zip"
    legacy_path = mirror.parent / "ml/machine-learning-databases/arrhythmia" / FILE_NAME
    for path in (zip_path, legacy_path):
        path.parent.mkdir(parents=True)
    return zip_path, legacy_path


def write_archive(path, content=CONTENT, member_name=FILE_NAME):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("arrhythmia.names", "Description")
        archive.writestr(member_name, content)


def test_uci_archive_is_used_when_the_legacy_url_is_missing(uci_paths, tmp_path):
    write_archive(uci_paths[0])
    assert load_arrhythmia().y.tolist() == [0, 1]
    saved_files = {path.name: path.read_bytes() for path in tmp_path.glob("data/raw/*")}
    assert saved_files == {FILE_NAME: CONTENT}


@pytest.mark.parametrize("defect", ["missing", "other content", "other member", "corrupted"])
def test_invalid_uci_archive_falls_back_to_the_legacy_url(uci_paths, tmp_path, defect):
    zip_path, legacy_path = uci_paths
    if defect == "other content":
        write_archive(zip_path, CONTENT[:-5])
    elif defect == "other member":
        write_archive(zip_path, member_name="other.data")
    elif defect == "corrupted":
        write_archive(zip_path)
        content = zip_path.read_bytes()
        zip_path.write_bytes(content[:200] + bytes(50) + content[250:])
    cause = "failed" if defect == "missing" else "wrong checksum"
    with pytest.raises(DataUnavailable, match=f"{cause}.*arrhythmia.zip"):
        load_arrhythmia()
    assert not list(tmp_path.glob("data/raw/*"))
    legacy_path.write_bytes(CONTENT)
    assert load_arrhythmia().y.tolist() == [0, 1]


def test_mirror_may_serve_an_archive(mirror):
    write_archive(mirror)
    assert load_arrhythmia().y.tolist() == [0, 1]


def test_download_is_cached(mirror, tmp_path):
    assert load_arrhythmia().y.tolist() == [0, 1]
    mirror.unlink()
    assert load_arrhythmia().diagnosis.tolist() == ["Normal", "Right bundle branch block"]
    assert (tmp_path / "data/raw" / FILE_NAME).read_bytes() == CONTENT


def test_column_names_match_the_uci_attribute_numbers(mirror):
    data = load_arrhythmia(clean=False)
    expected = {"J axis": 14, "Heart rate": 15, "I Q width": 16, "I diphasic T": 27}
    expected |= {"V1 R' width": 91, "I JJ amplitude": 160, "aVR T amplitude": 197}
    expected |= {"V6 QRST area": 279}
    assert data.X.loc[0, list(expected)].to_dict() == expected
    assert len(set(data.feature_groups)) == 28


def test_data_directory_takes_precedence_and_is_verified_on_every_load(mirror, monkeypatch):
    load_arrhythmia()
    monkeypatch.setenv("PENLOGIT_DATA", str(mirror.parent))
    assert arrhythmia.find_arrhythmia() == mirror
    mirror.write_bytes(CONTENT[:-5])
    with pytest.raises(InputError, match="checksum differs") as raised:
        load_arrhythmia()
    assert not isinstance(raised.value, DataUnavailable)
    assert mirror.read_bytes() == CONTENT[:-5]


@pytest.mark.parametrize("cause", ["failed", "wrong checksum", "is off"])
def test_failed_download_gives_a_hint_and_leaves_no_file(mirror, monkeypatch, tmp_path, cause):
    if cause == "failed":
        mirror.unlink()
    elif cause == "wrong checksum":
        mirror.write_text("<html>Sign in to this network</html>")
    else:
        monkeypatch.setenv("PENLOGIT_ARRHYTHMIA_URL", "off")
    with pytest.raises(DataUnavailable, match=f"{cause}.*Fetch https.*data/raw/.*PENLOGIT_DATA"):
        load_arrhythmia()
    assert not list(tmp_path.glob("data/raw/*"))


def test_complete_cases_match_the_papers_counts(public_data):
    public_data(FILE_NAME)
    raw_data = load_arrhythmia(clean=False)
    data = raw_data.drop_incomplete()
    assert raw_data.X.shape == (452, 279)
    assert data.X.shape == (420, 278)
    assert data.y.value_counts().to_dict() == {0: 237, 1: 183}
    assert raw_data.diagnosis.notna().all()
    binary_features = data.variables.index[data.variables["unit"].str.startswith("1 =")]
    assert len(binary_features) == 73  # UCI's count of nominal attributes
    assert data.X[binary_features].isin([0, 1]).all(axis=None)
