"""The commands for a user's own graphs: train and adapt."""

from pathlib import Path
from typing import Annotated

import typer

from sfgda.benchmark.cli.options import Device, Plugins, Profile, Set, comma_list, parse_settings
from sfgda.benchmark.default_method import DEFAULT_METHOD, DEFAULT_TRAINING_METHOD, RELEASED_METHODS

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV file of SMILES, or a TU folder or zip.")]
SmilesColumn = Annotated[str, typer.Option(metavar="NAME", help="The column of SMILES.", show_default="smiles")]
LabelColumn = Annotated[str, typer.Option(metavar="NAME", help="The column of classes.", show_default="label")]
IdColumn = Annotated[str, typer.Option(metavar="NAME", help="The column of ids.", show_default="id")]


def train(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="MODELS", help="The folder for the release.")],
    methods: Annotated[
        str, typer.Option(metavar="NAME,…", help="Release what these need; +NAME adds to the default.")
    ] = ",".join(RELEASED_METHODS),
    profile: Profile = None,
    settings: Set = None,
    seed: Annotated[int, typer.Option(help="Of the split, the weights and the batches.")] = 0,
    metric: Annotated[str, typer.Option(help="Of the validation score: accuracy or roc_auc.")] = "accuracy",
    features: Annotated[str, typer.Option(help="Of the nodes: auto, labels, attributes, both or degree.")] = "auto",
    node_labels: Annotated[
        tuple[int, int] | None, typer.Option(metavar="LOW HIGH", help="Their range, if wider than the source's.")
    ] = None,
    smiles_column: SmilesColumn = "",
    label_column: LabelColumn = "",
    id_column: IdColumn = "",
    plugins: Plugins = None,
    device: Device = "auto",
) -> None:
    """Train source models on your labelled graphs, and write a release that holds none of the graphs."""
    from sfgda.benchmark import training

    release = training.train(
        data,
        out,
        methods=comma_list(methods),
        profile=profile or "paper",
        settings=parse_settings(settings),
        seed=seed,
        metric=metric,
        features=features,
        node_labels=node_labels,
        smiles_column=smiles_column,
        label_column=label_column,
        id_column=id_column,
        plugins=plugins or (),
        device=device,
    )
    print(f"The release in {out} holds:")
    for part in release.parts:
        validation = part.stored.info.get("validation")
        scored = "" if validation is None else f", validation {release.metric} {validation:.1f}"
        print(f"  {part.role['name']}: {part.about}{scored}")


def adapt(
    models: Annotated[Path, typer.Argument(metavar="MODELS", help="A release, from `sfgda train`.")],
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The predictions, a row for each input row.")],
    method: Annotated[
        str | None,
        typer.Option(
            help="See `sfgda list methods`.",
            show_default=f"{DEFAULT_METHOD}; {DEFAULT_TRAINING_METHOD} with --save or settings for training",
        ),
    ] = None,
    save: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Save the adapted model as a release.")] = None,
    profile: Annotated[str | None, typer.Option(help="paper, laptop or smoke.", show_default="the release's")] = None,
    settings: Set = None,
    seed: Annotated[int | None, typer.Option(help="Of the adaptation.", show_default="the release's")] = None,
    smiles_column: SmilesColumn = "",
    label_column: LabelColumn = "",
    id_column: IdColumn = "",
    plugins: Plugins = None,
    device: Device = "auto",
) -> None:
    """Adapt a release to your graphs without the source data, and predict each. Labels, if any, only score."""
    from sfgda.benchmark import adaptation

    predictions = adaptation.adapt(
        models,
        data,
        out,
        method=method,
        save=save,
        profile=profile,
        settings=parse_settings(settings),
        seed=seed,
        smiles_column=smiles_column,
        label_column=label_column,
        id_column=id_column,
        plugins=plugins or (),
        device=device,
    )
    print(predictions.summary())
    print(f"The predictions are in {out}{f', and the adapted model in {save}' if save else ''}.")
