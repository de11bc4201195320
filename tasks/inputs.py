"""Reading a user's graphs, whatever form they come in."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sfgda.tasks.classes import FOREIGN, ClassName, class_numbers, first_foreign
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.from_pyg import read_pyg
from sfgda.tasks.graphs import Labelled
from sfgda.tasks.limits import require_within
from sfgda.tasks.partitions import subset
from sfgda.tasks.raw import NODE_LABEL, Columns, RawGraphs
from sfgda.tasks.tu import read_tu
from sfgda.tasks.user_files import is_tu, outline
from sfgda.tasks.vocabulary import Vocabulary

# A TU folder or zip, a CSV file of SMILES, a PyG data set or a list of Data.
Input = str | os.PathLike[str] | Iterable[Any]


def read_input(data: Input, columns: Columns, labelled: bool, usual_label: str = "") -> RawGraphs:
    if not isinstance(data, str | os.PathLike):
        return read_pyg(data)
    path = Path(data)
    outline(path)
    if not is_tu(path):
        from sfgda.tasks.molecules import read_molecules

        return read_molecules(path, columns, labelled, usual_label)
    if columns != Columns():
        raise SfgdaError(f"{path} is in TU format, and only a CSV file has columns to name.")
    found = read_tu(path)
    require_within(path, graphs=len(found.structure))
    return RawGraphs(
        str(path),
        found.structure,
        list(range(1, len(found.structure) + 1)),
        None if found.graph_labels is None else list(map(str, found.graph_labels)),
        {} if found.node_labels is None else {NODE_LABEL: found.node_labels},
        found.attributes,
    )


def labelled_part(raw: RawGraphs, vocabulary: Vocabulary, names: Sequence[ClassName]) -> tuple[Labelled, list[str]]:
    """The rows that have both a graph and a label, and notes on the others."""
    numbers = class_numbers(raw, names)
    if (numbers == FOREIGN).any():
        known = ", ".join(map(str, names))
        raise SfgdaError(f"{raw.origin} has the label '{first_foreign(raw, numbers)}'; the source's are {known}.")
    kept = np.flatnonzero(numbers >= 0)
    if not len(kept):
        raise SfgdaError(f"There are no graph labels in {raw.origin}. `sfgda adapt` needs none; a task does.")
    notes = raw.problem_note("which are left out")
    if missing := len(numbers) - len(kept):
        notes.append(f"Without a label in {raw.origin}: {missing:,} of {len(raw.ids):,} rows, which are left out.")
    return subset(Labelled(vocabulary.encode(raw), numbers, len(names)), kept), notes
