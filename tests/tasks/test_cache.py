import errno
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

from sfgda.tasks.cache import domain_path, is_prepared, load, prepare
from sfgda.tasks.contents import CONTENTS
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.registry import all_tasks
from sfgda.tasks.settings import DataSettings

DEFAULT = DataSettings()
MUTAG = all_tasks()["MUTAG/node/U0-U1"]
FRANKENSTEIN = all_tasks()["FRANKENSTEIN/node/F0-F1"]
BOTH = [MUTAG.source, MUTAG.target]
SPOILERS = {
    "truncated": lambda content: content[: len(content) // 2],
    "html": lambda content: b"<!DOCTYPE html><title>Moved</title>",
    "empty": lambda content: b"",
}


@pytest.fixture
def requests(mirror, monkeypatch):
    """Serves the mirror on the loopback interface, and lists the paths asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=mirror)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SFGDA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


def files_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file()]


def test_a_download_happens_once_and_prints_nothing_on_stdout(publish_paths, requests, loaded, capsys):
    publish_paths("MUTAG")
    small, large = loaded(MUTAG)
    loaded(MUTAG, max_graphs=2)
    assert (small.graphs.sizes.tolist(), large.graphs.sizes.tolist()) == ([2, 3, 4, 5], [6, 7, 8, 9])
    assert small.labels.tolist() == [0, 1, 0, 1]
    assert requests == ["/MUTAG.zip"]
    assert capsys.readouterr().out == ""


def test_load_never_downloads(publish_paths, requests):
    publish_paths("MUTAG")
    with pytest.raises(SfgdaError, match="MUTAG/node/U0 is not prepared.*sfgda data"):
        load(MUTAG.source, DEFAULT)
    assert requests == []


def test_an_absent_file_is_asked_for_once_and_blocks_only_its_own_domains(publish_paths, requests):
    publish_paths("IMDB-BINARY")
    other = all_tasks()["IMDB-BINARY/node/I0-I1"].source
    failures = prepare([*BOTH, other], DEFAULT)
    assert list(failures) == BOTH
    assert "404" in str(failures[MUTAG.source])
    assert requests.count("/MUTAG.zip") == 1
    assert is_prepared(other, DEFAULT)


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_bad_download_is_named_and_not_kept(spoil, publish_paths, requests, data_home):
    archive = publish_paths("MUTAG")
    archive.write_bytes(spoil(archive.read_bytes()))
    assert "MUTAG.zip is not a whole zip archive" in str(prepare(BOTH, DEFAULT)[MUTAG.source])
    assert files_in(data_home) == []
    publish_paths("MUTAG")
    assert prepare(BOTH, DEFAULT) == {}


def test_content_that_fails_verification_is_not_kept(publish_paths, requests, data_home, monkeypatch):
    published = CONTENTS["MUTAG"]
    publish_paths("MUTAG")
    monkeypatch.setitem(CONTENTS, "MUTAG", published)
    assert "does not hold the published MUTAG: graphs 8, not 188" in str(prepare(BOTH, DEFAULT)[MUTAG.source])
    assert files_in(data_home) == []


def test_a_bad_file_in_a_mirror_folder_is_named_and_left_alone(publish_paths):
    archive = publish_paths("MUTAG")
    archive.write_bytes(archive.read_bytes().replace(b"1, 2", b"1, 3", 1))
    assert f"Cannot read {archive}: Bad CRC" in str(prepare(BOTH, DEFAULT)[MUTAG.source])
    assert archive.exists()


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("ogbg-molhiv/node/H0-H1", "hiv.zip"),
        ("MNIST/edge/S0-S1", "train-labels-idx1-ubyte.gz"),
        ("Syn-Cora/structure/homo-hetero", "syn-cora-npz.tar.gz"),
        ("Twitch-E/structure/DE-ENGB", "musae_DE_target.csv"),
    ],
)
def test_other_formats_name_their_bad_file(task, name, spoil, mirror, shared):
    (mirror / name).write_bytes(spoil((shared / "data" / "archives" / name).read_bytes()))
    domain = all_tasks()[task].source
    assert str(mirror / name) in str(prepare([domain], DEFAULT)[domain])


def test_frankenstein_without_attributes_names_the_setting_that_works(publish_paths, loaded):
    publish_paths("FRANKENSTEIN")
    failure = prepare([FRANKENSTEIN.source], DEFAULT)[FRANKENSTEIN.source]
    assert "--set data.frankenstein=degree" in str(failure)
    graphs = loaded(FRANKENSTEIN, frankenstein="degree")[0].graphs
    np.testing.assert_array_equal(graphs.features[graphs.codes].argmax(1) + 1, graphs.degrees)


def test_frankenstein_uses_its_780_attributes(publish_paths, loaded):
    attributes = np.random.default_rng(0).random((44, 780)).round(3)
    publish_paths("FRANKENSTEIN", attributes)
    largest = loaded(FRANKENSTEIN)[0].graphs
    np.testing.assert_allclose(largest.features[largest.codes], attributes[-17:], atol=1e-6)


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_prepare_names_and_rebuilds_a_file_that_is_cut_short(spoil, publish_paths, loaded, capsys):
    publish_paths("MUTAG")
    loaded(MUTAG)
    path = domain_path(MUTAG.source, DEFAULT)
    whole = path.read_bytes()
    path.write_bytes(spoil(whole))
    assert not is_prepared(MUTAG.source, DEFAULT)
    assert prepare(BOTH, DEFAULT) == {}
    assert f"{path} is damaged" in capsys.readouterr().err
    assert path.read_bytes() == whole


def test_load_notices_one_changed_bit_and_prepare_then_rebuilds(publish_paths, loaded):
    publish_paths("MUTAG")
    loaded(MUTAG)
    path = domain_path(MUTAG.source, DEFAULT)
    whole = path.read_bytes()
    path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    with pytest.raises(SfgdaError, match=f"{path.name}.*damaged"):
        load(MUTAG.source, DEFAULT)
    assert prepare(BOTH, DEFAULT) == {}
    assert path.read_bytes() == whole


def test_a_full_disk_is_named_and_leaves_nothing_half_written(publish_paths, data_home, monkeypatch):
    publish_paths("MUTAG")
    write_bytes = Path.write_bytes

    def fill_up(path, content):
        write_bytes(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        assert "No space left on device" in str(prepare(BOTH, DEFAULT)[MUTAG.source])
    assert files_in(data_home) == []
    assert prepare(BOTH, DEFAULT) == {}
