"""Grids, identities and fingerprints."""

from collections import Counter

import pytest

from sfgda.benchmark import Grid
from sfgda.benchmark.catalog import load_catalog
from sfgda.benchmark.grid import studies
from sfgda.benchmark.plan import plan, with_inputs
from sfgda.benchmark.settings import profiles
from sfgda.tasks.errors import SfgdaError


def stages(**grid):
    return with_inputs(plan(Grid(**{"seeds": 1} | grid)).runs)


def test_the_default_grid_is_the_papers():
    assert len(plan(Grid()).runs) == 138 * 15 * 5


def test_shared_work_is_planned_once():
    found = stages(tasks=["Mutagenicity/*"], methods=["gmt", "gin", "s2plr"], sweep={"s2plr.zeta": [0.7, 0.8]})
    assert Counter(stage.kind for stage in found) == {"model": 8 * 3, "artefact": 8, "run": 24 * (2 + 2)}


@pytest.mark.parametrize(
    "setting, value, changed",
    [
        ("s2plr.zeta", 0.7, {"s2plr"}),
        ("s2plr.k_nn", 5, {"structure", "s2plr"}),
        ("adapt.batch", 64, {"structure", "s2plr"}),
        ("source.epochs", 20, {"gmt", "gin", "pathnn", "s2plr"}),
        ("model.width", 32, {"gmt", "gin", "pathnn", "structure", "s2plr"}),
        ("s2plr.zeta", "0.80", set()),
        ("data.max_images", 10, set()),
    ],
)
def test_a_setting_changes_only_the_stages_that_depend_on_it(setting, value, changed):
    grid = {"tasks": ["NCI1/node/N0-N1"], "methods": ["gin", "s2plr"]}
    before, after = {stage.key for stage in stages(**grid)}, stages(**grid, set={setting: value})
    assert {stage.name for stage in after if stage.key not in before} == changed
    assert after[-1].variant == ({setting: value} if changed else {})


def test_studies_reuse_the_main_grids_models_and_artefacts():
    shared = {stage.key for stage in stages() if not stage.is_run}
    for study in ("ablations", "thresholds", "pseudo-labels"):
        assert {stage.key for stage in stages(study=study) if not stage.is_run} <= shared


@pytest.mark.parametrize("study", studies())
def test_every_study_plans(study):
    assert stages(study=study, profile="smoke")


def test_profiles_name_real_settings():
    catalog = load_catalog()
    assert all(key in catalog.fields for settings in profiles().values() for key in settings)
    for facts in catalog.entries.values():
        for profile, settings in facts.get("profiles", {}).items():
            assert profile in profiles() and settings.keys() <= facts["fields"].keys()


def test_a_grid_file_equals_its_options(tmp_path):
    (tmp_path / "grid.yaml").write_text("tasks: BZR/*\nmethods: [gcn, gin]\nseeds: 1\nset: {source.rate: 1e-2}\n")
    expected = Grid(["BZR/*"], ["gcn", "gin"], 1, set={"source.rate": 0.01})
    from_file, from_options = (plan(grid).runs for grid in (Grid.from_file(tmp_path / "grid.yaml"), expected))
    assert [run.key for run in from_file] == [run.key for run in from_options] and len(from_file) == 4


@pytest.mark.parametrize(
    "grid, message",
    [
        ({"tasks": ["Mutagenicty/*"]}, r"Unknown task .* Did you mean Mutagenicity/\*"),
        ({"methods": ["s2lpr"]}, "Unknown graph-level method 's2lpr'. Did you mean s2plr"),
        ({"set": {"s2plr.zetta": 1}}, "Unknown setting .* Did you mean s2plr.zeta"),
        ({"profile": "lapop"}, "Did you mean laptop"),
        ({"study": "ablation"}, "Did you mean ablations"),
        ({"seeds": 0}, "seeds must be a whole number from 1"),
        ({"set": {"s2plr.zeta": 1.5}}, "s2plr.zeta must be at most 1"),
        ({"set": {"s2plr.zeta": "nan"}}, "must be a number"),
        ({"set": {"source.epochs": "2.5"}}, "must be a whole number"),
        ({"set": {"s2plr.committee": "gmt+gim"}}, "Unknown encoder 'gim'. Did you mean .*gin"),
        ({"set": {"s2plr.committee": ""}}, "at least one encoder"),
        ({"methods": ["gcn"], "set": {"s2plr.zeta": 0.5}}, "No run of this grid uses"),
        ({"sweep": {"s2plr.zeta": []}}, "lists of values"),
    ],
)
def test_a_bad_grid_is_refused_with_its_cause(grid, message):
    with pytest.raises(SfgdaError, match=message):
        stages(**grid)


@pytest.mark.parametrize(
    "text, message", [("seed: 2", "Did you mean seeds"), ("[1", "not valid YAML"), ("- a", "key: value")]
)
def test_a_bad_grid_file_is_refused(tmp_path, text, message):
    (tmp_path / "grid.yaml").write_text(text)
    with pytest.raises(SfgdaError, match=message):
        Grid.from_file(tmp_path / "grid.yaml")


def test_a_method_depends_on_what_it_imports_and_on_no_other_method():
    load_catalog(imported=True)
    from sfgda.benchmark.fingerprint import sources

    names = {name: {path.stem for path in sources(f"sfgda.methods.{name}")} for name in ("s2plr", "encoders.gmt")}
    assert {"s2plr", "augment", "gin", "batch", "graphs"} <= names["s2plr"] and "gala" not in names["s2plr"]
    assert "gcn" in names["encoders.gmt"] and not {"s2plr", "augment", "gin"} & names["encoders.gmt"]


def test_a_fingerprint_ignores_comments_docstrings_and_layout(tmp_path):
    from sfgda.benchmark.fingerprint import _parsed

    texts = [
        "def f(x):\n    return x+1",
        '"""Doc."""\ndef f( x ):\n    "Doc."\n    return (x + 1)  # why',
        "def f(x):\n    return x+2",
    ]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.py").write_text(text)
    first, second, third = (_parsed(tmp_path / f"{number}.py")[0] for number in range(3))
    assert first == second != third
