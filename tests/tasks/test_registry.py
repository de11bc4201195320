import csv
import json
import pickle
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from sfgda.tasks import registry
from sfgda.tasks.cache import prepare
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.graphs import Graphs, Labelled
from sfgda.tasks.registry import (
    all_pairs,
    all_tasks,
    register_task,
    select_tasks,
    size_domains,
    task_between,
    user_data,
    whole_domain,
)
from sfgda.tasks.settings import DataSettings

DEFAULT = DataSettings()


@pytest.fixture
def own_registry(monkeypatch):
    tasks = all_tasks()
    monkeypatch.setattr(registry, "_tasks", lambda: tasks)


def ids(*patterns):
    return [task.id for task in select_tasks(patterns)]


def dots(sizes=(3, 1, 4, 2), labels=(0, 1, 0, 1), value=1.0):
    graphs = Graphs.from_edges(np.full((sum(sizes), 2), value), np.zeros((2, 0), int), np.array(sizes))
    return Labelled(graphs, np.array(labels), 2)


def test_groups_have_their_sizes():
    groups = Counter(task.group for task in all_tasks().values() if task.group != "user")
    assert groups == {"paper": 138, "aligned": 4, "dev": 86, "demo": 6, "test": 2, "node": 12, "node-dev": 8}


def test_the_138_are_the_papers_in_its_order(shared):
    with (shared / "paper" / "scores.csv").open() as file:
        published = [f"{r['dataset']}/{r['shift']}/{r['source']}-{r['target']}" for r in csv.DictReader(file)]
    assert ids() == list(dict.fromkeys(published))


def test_a_glob_that_meets_the_138_stays_inside_them():
    assert ids("*") == ids("paper") == ids()
    assert ids("BZR/*") == ["BZR/feature/BZR-BZR_MD", "BZR/feature/BZR_MD-BZR"]
    assert ids("BZR/aligned/*") == ["BZR/aligned/BZR-BZR_MD", "BZR/aligned/BZR_MD-BZR"]
    assert ids("digits/*") == ids("demo")
    assert len(ids("CSBM/*")) == 8
    assert len(ids("Muta*M0-M1", "Mutagenicity/node/M0-M1")) == 2


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("Mutagenicty/node/M0-M1", "Mutagenicity/node/M0-M1"), ("nci1", "NCI1/*"), ("deev", "dev")],
)
def test_an_unknown_task_gets_a_suggestion(typed, meant):
    with pytest.raises(SfgdaError, match=f"Did you mean {re.escape(meant)}"):
        select_tasks(["demo", typed])


def test_a_domain_id_names_one_domain():
    domains = {domain for task in all_tasks().values() for domain in (task.source, task.target)}
    assert len({domain.id for domain in domains}) == len(domains)


def test_built_in_tasks_survive_pickle_and_identities_survive_json():
    tasks = select_tasks(["paper", "dev", "node"])
    assert set(pickle.loads(pickle.dumps(tasks))) == set(tasks)
    identities = [task.target.identity(DEFAULT) for task in tasks]
    assert json.loads(json.dumps(identities)) == identities


@pytest.mark.parametrize(
    ("task", "settings", "matters"),
    [
        ("NCI1/node/N0-N1", {"max_graphs": 96}, True),
        ("NCI1/node/N0-N1", {"max_graphs": 1027}, False),
        ("NCI1/node/N0-N1", {"max_images": 96, "frankenstein": "degree"}, False),
        ("FRANKENSTEIN/node/F0-F1", {"frankenstein": "degree"}, True),
        ("MNIST/edge/S0-S1", {"max_images": 1000}, True),
        ("MNIST/edge/S0-S1", {"max_graphs": 96}, True),
        ("CSBM/structure/homo-hetero", {"max_graphs": 96}, False),
    ],
)
def test_only_settings_that_change_a_domain_change_its_identity(task, settings, matters):
    domain = all_tasks()[task].source
    assert (domain.identity(DataSettings(**settings)) != domain.identity(DEFAULT)) == matters
    assert not matters or set(settings) <= set(domain.data_settings)


def test_equal_content_has_equal_identity():
    def identity(task, side):
        return getattr(all_tasks()[task], side).identity(DEFAULT)

    structure, attribute = "CSBM/structure/homo-hetero", "CSBM/attribute/homo-hetero"
    assert identity(structure, "source") == identity(attribute, "source")
    assert identity(structure, "target") != identity(attribute, "target")
    assert identity(structure, "source") != identity("CSBM/structure/hetero-homo", "target")
    assert identity(structure, "source") != identity("CSBM-dev/structure/homo-hetero", "source")
    assert identity("BZR/feature/BZR-BZR_MD", "source") == identity("BZR/aligned/BZR-BZR_MD", "source")


def test_planning_imports_no_numerical_library():
    script = """
import sys
from sfgda.tasks.cache import DataSettings, is_prepared
from sfgda.tasks.registry import all_tasks
assert not is_prepared(all_tasks()["NCI1/node/N0-N1"].source, DataSettings(max_graphs=7))
print(*sorted({"numpy", "scipy", "pandas", "torch", "ogb", "pooch"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""


def test_a_users_data_is_read_once_and_cut_by_size(own_registry, data_home, loaded):
    calls = []
    data = user_data(lambda: calls.append(1) or dots(), "dots 1")
    for task in all_pairs("node", size_domains("Dots", "node", data, parts=2)):
        register_task(task)
    assert ids("user") == ["Dots/node/D0-D1", "Dots/node/D1-D0"]
    small, large = loaded(select_tasks(["user"])[0])
    assert (small.graphs.sizes.tolist(), large.graphs.sizes.tolist(), calls) == ([1, 2], [3, 4], [1])


def test_the_documented_plug_in_runs(own_registry, data_home, loaded):
    page = (Path(__file__).parents[2] / "docs" / "data.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    small, large = loaded(all_tasks()["Rings/node/D0-D1"])
    assert small.graphs.sizes.max() <= large.graphs.sizes.min()


def test_registration_refuses_mistakes(own_registry):
    with pytest.raises(SfgdaError, match="is taken"):
        register_task(all_tasks()["NCI1/node/N0-N1"])
    old, new = (whole_domain("Dots", "time", name, user_data(dots, "v1")) for name in ("old", "new"))
    with pytest.raises(SfgdaError, match="one identity"):
        register_task(task_between("time", old, new))
    with pytest.raises(SfgdaError, match="Did you mean roc_auc"):
        task_between("time", old, new, metric="rocauc")
    with pytest.raises(SfgdaError, match="JSON"):
        user_data(dots, Path("dots.zip"))


@pytest.mark.parametrize(
    ("read", "cause"),
    [
        (lambda: 1 / 0, "test_registry.py, line .*ZeroDivisionError"),
        (lambda: dots().graphs, "must return a Labelled"),
        (lambda: dots(labels=(0, 1)), "for 4 graphs"),
        (lambda: dots(labels=(-1, 1, 1, -1)), "from 0 to 1"),
        (lambda: dots(value=np.nan), "NaN"),
        (lambda: dots(sizes=(1, 0, 1, 1)), "no nodes"),
    ],
)
def test_a_users_faulty_data_is_explained(read, cause, data_home):
    domain = whole_domain("Dots", "time", "old", user_data(read, cause))
    assert re.search(cause, str(prepare([domain], DEFAULT)[domain]))
