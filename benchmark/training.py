"""`sfgda train`: source models from a user's graphs, written as a release."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sfgda.benchmark import compute
from sfgda.benchmark.catalog import Catalog, load_catalog, name_of
from sfgda.benchmark.default_method import RELEASED_METHODS
from sfgda.benchmark.in_process import as_a_worker, require_used, source_free_stage
from sfgda.benchmark.machine import choose_device
from sfgda.benchmark.plan import with_inputs
from sfgda.benchmark.release import Part, Release, require_writable, role_of
from sfgda.benchmark.stage import Stage
from sfgda.benchmark.store import Value
from sfgda.benchmark.watching import WatchedLoader, say
from sfgda.tasks.classes import class_names, require_metric
from sfgda.tasks.inputs import Input, labelled_part, read_input
from sfgda.tasks.progress import bars
from sfgda.tasks.raw import Columns
from sfgda.tasks.vocabulary import Vocabulary


def train(
    data: Input,
    out: str | os.PathLike[str],
    *,
    methods: Sequence[str] = (),
    profile: str = "paper",
    settings: Mapping[str, Value] | None = None,
    seed: int = 0,
    metric: str = "accuracy",
    features: str = "auto",
    node_labels: tuple[int, int] | None = None,
    smiles_column: str = "",
    label_column: str = "",
    id_column: str = "",
    plugins: Sequence[Path | str] = (),
    device: str = "auto",
) -> Release:
    """Write to the folder `out` all that `methods` need from the source. +NAME adds to the default ones."""
    catalog, given, folder = load_catalog(plugins, imported=True), settings or {}, Path(out)
    runs = [source_free_stage(catalog, name, profile, seed, metric, given) for name in _chosen(methods)]
    stages = [stage for stage in with_inputs(runs) if stage.side == "source"]
    fixed = {key: value for run in runs for key, value in source_settings(run, catalog).items()}
    committees = {key: value for run in runs for key, value in run.variant.items() if key.endswith(".committee")}
    require_used(given, [*fixed, *(f"{run.name}.committee" for run in runs), *committees], catalog, "this training")
    require_writable(folder, for_release=True)
    chosen_device = choose_device(device)
    with bars, as_a_worker():
        raw = read_input(data, Columns(smiles_column, label_column, id_column), labelled=True)
        names, vocabulary = class_names(raw), Vocabulary.of(raw, features)
        vocabulary = vocabulary.spanning(*node_labels) if node_labels else vocabulary
        require_metric(metric, names)
        source, notes = labelled_part(raw, vocabulary, names)
        counts = np.bincount(source.labels, minlength=len(names)).tolist()
        listed = ", ".join(f"{name} ({count:,})" for name, count in zip(names, counts))
        column = f" in the column {raw.label_column}" if raw.label_column else ""
        say("\n".join([*notes, f"Training on {sum(counts):,} graphs with {vocabulary}. Classes{column}: {listed}."]))
        loader = WatchedLoader(source.graphs.compact(), chosen_device)
        parts: dict[str, Part] = {}
        for number, stage in enumerate(stages, 1):
            with loader.doing(f"{stage.name} ({number} of {len(stages)})"):
                stored = compute.shared(stage, loader, source, [parts[needed.key].stored for needed in stage.inputs])
            about = (
                "source model" if stage.kind == "model" else catalog.entries[f"artefact:graph:{stage.name}"]["about"]
            )
            parts[stage.key] = Part(role_of(stage), about, stored)
    release = Release(
        names, counts, raw.label_column, metric, profile, seed, fixed | committees, vocabulary, list(parts.values())
    )
    release.write(folder)
    return release


def source_settings(run: Stage, catalog: Catalog) -> dict[str, Value]:
    """The settings of a run that its source models and source-side artefacts depend on."""
    keys = {key for stage in with_inputs([run]) if stage.side == "source" for key in stage.settings}
    for part in catalog.parts("graph", run.name):
        for need in (catalog.entries[key] for key in catalog.entries[part]["needs"]):
            if need["side"] == "source":
                keys |= {f"{name_of(part)}.{name}" for name in need["fields"]}
    return {key: value for key, value in run.settings.items() if key in keys}


def _chosen(methods: Sequence[str]) -> list[str]:
    names = methods.split(",") if isinstance(methods, str) else methods
    default = RELEASED_METHODS if all(name.startswith("+") for name in names) else ()
    return [*default, *(name.removeprefix("+") for name in names)]
