import zipfile

import numpy as np
import pytest

from sfgda.tasks.cache import load, prepare
from sfgda.tasks.contents import CONTENTS, Contents
from sfgda.tasks.settings import DataSettings


@pytest.fixture
def data_home(tmp_path, monkeypatch):
    """An empty data cache."""
    monkeypatch.setenv("SFGDA_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def mirror(tmp_path, monkeypatch, data_home):
    """An empty mirror, and an empty data cache."""
    folder = tmp_path / "mirror"
    folder.mkdir()
    monkeypatch.setenv("SFGDA_MIRROR", str(folder))
    return folder


@pytest.fixture
def publish_paths(mirror, monkeypatch):
    """Puts paths of 2 to 9 nodes in the mirror as the TU set `name`, and makes them its published contents."""

    def publish(name, attributes=None):
        sizes = np.arange(2, 10)
        owners = np.repeat(np.arange(1, 9), sizes)
        tables = {
            "A": [f"{i}, {i + 1}" for i in range(1, len(owners)) if owners[i - 1] == owners[i]],
            "graph_indicator": owners,
            "graph_labels": [-1, 1] * 4,
        }
        if attributes is not None:
            tables["node_attributes"] = [", ".join(map(str, row)) for row in attributes]
        with zipfile.ZipFile(mirror / f"{name}.zip", "w") as archive:
            for kind, lines in tables.items():
                archive.writestr(f"{name}/{name}_{kind}.txt", "".join(f"{line}\n" for line in lines))
        monkeypatch.setitem(CONTENTS, name, Contents(8, 44, 36, (4, 4)))
        return mirror / f"{name}.zip"

    return publish


@pytest.fixture
def loaded():
    """Prepares and loads a task's source and target."""

    def both(task, **settings):
        domains, settings = (task.source, task.target), DataSettings(**settings)
        assert prepare(domains, settings) == {}
        return [load(domain, settings) for domain in domains]

    return both
