"""What each column of the features means. It is fixed at the source, and travels on the release's card."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sfgda.tasks.errors import SfgdaError, unknown
from sfgda.tasks.features import continuous, distinct_rows
from sfgda.tasks.graphs import Graphs
from sfgda.tasks.limits import MOST_CATEGORIES
from sfgda.tasks.raw import NODE_LABEL, RawGraphs

FEATURES = ("auto", "labels", "attributes", "both", "degree")
DEGREE = "degree"
WIDEST_RANGE = 256
NAMED_UNSEEN = 8


@dataclass(frozen=True)
class Category:
    name: str
    values: list[Any]  # a column for each, with a 1 where the node has that value
    absent: list[Any]  # those of them that the source never had


@dataclass(frozen=True)
class Vocabulary:
    categories: list[Category]
    attributes: int  # the columns of numbers that follow theirs
    molecules: bool  # whether the categories are OGB's atom fields

    @classmethod
    def of(cls, source: RawGraphs, features: str = "auto") -> Vocabulary:
        """`auto` is the node labels, as in the benchmark; without them the attributes; without those the degrees."""
        if features not in FEATURES:
            raise unknown("features", str(features), FEATURES, f"Use {', '.join(FEATURES)}.")
        if features == "auto":
            features = "labels" if source.categories else "degree" if source.attributes is None else "attributes"
        names = {"labels": list(source.categories), "both": list(source.categories), "degree": [DEGREE]}.get(features)
        if names == []:
            raise SfgdaError(f"There are no node labels in {source.origin}.")
        attributes = 0
        if features in ("attributes", "both"):
            if source.attributes is None:
                raise SfgdaError(f"There are no node attributes in {source.origin}.")
            attributes = source.attributes.shape[1]
        molecules = source.smiles is not None and features == "labels"
        return cls([_category(source, name, molecules) for name in names or ()], attributes, molecules)

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Vocabulary:
        return cls([Category(**each) for each in plain["categories"]], plain["attributes"], plain["molecules"])

    def spanning(self, low: int, high: int) -> Vocabulary:
        """With a column for each node label from `low` to `high`, as if the source had been cut from a larger set."""
        if [category.name for category in self.categories] != [NODE_LABEL]:
            raise SfgdaError(f"A range of node labels does not go with these features: {self}.")
        (own,), values = self.categories, range(low, high + 1)
        present = set(own.values) - set(own.absent)
        if len(values) > MOST_CATEGORIES or not all(value in values for value in present):
            raise SfgdaError(f"The range of node labels must cover the source's, and have at most {MOST_CATEGORIES:,}.")
        return replace(self, categories=[Category(NODE_LABEL, list(values), sorted(set(values) - present))])

    def __str__(self) -> str:
        parts = [f"{category.name} ({len(category.values)} values)" for category in self.categories]
        return _described(parts, self.attributes, self.molecules)

    def encode(self, raw: RawGraphs) -> Graphs:
        """A value that has no column leaves zeros, so that the node keeps its edges and its other features."""
        self._require_fit(raw)
        if not self.categories:
            assert raw.attributes is not None
            graphs = continuous(raw.structure, raw.attributes)
            if len(graphs.features) < len(graphs.codes) and np.isin(graphs.features, (0, 1)).all():
                # One-hot rows go in the benchmark's order, so that sums over them round alike.
                last = len(graphs.features) - 1
                return replace(graphs, features=graphs.features[::-1].copy(), codes=last - graphs.codes)
            return graphs
        # Big-endian, so that the rows sort as the benchmark's do, and sums over them round alike.
        places = np.empty((len(raw.structure.codes), len(self.categories)), ">i2")
        for column, category in enumerate(self.categories):
            places[:, column] = _places(_values(raw, category.name, self.molecules), category.values)
        distinct, codes = distinct_rows(places)
        ones = [place[:, None] == np.arange(len(c.values)) for place, c in zip(distinct.T, self.categories)]
        table = np.hstack(ones, dtype=np.float32)
        if raw.attributes is not None and self.attributes:
            return continuous(raw.structure, np.hstack([table[codes], raw.attributes]))
        return replace(raw.structure, features=table, codes=codes)

    def unseen(self, raw: RawGraphs) -> tuple[int, list[str]]:
        """How many graphs have a value that the source never had, and those values, category by category."""
        nodes, named = np.zeros(len(raw.structure.codes), bool), []
        for category in self.categories:
            values = _values(raw, category.name, self.molecules)
            new = _places(values, [value for value in category.values if value not in category.absent]) < 0
            if found := list(map(str, values[new].remove_unused_categories().categories)):
                more = f" and {len(found) - NAMED_UNSEEN} more" * (len(found) > NAMED_UNSEEN)
                named.append(f"{category.name} {', '.join(found[:NAMED_UNSEEN])}{more}")
            nodes |= new
        return int(np.logical_or.reduceat(nodes, raw.structure.node_ptr[:-1]).sum()), named

    def _require_fit(self, raw: RawGraphs) -> None:
        width = 0 if raw.attributes is None else raw.attributes.shape[1]
        names = [category.name for category in self.categories]
        if names not in ([], [DEGREE], list(raw.categories)) or self.attributes not in (0, width):
            found = _described(list(raw.categories), width, raw.smiles is not None)
            raise SfgdaError(f"The features do not match: the source had {self}, but {raw.origin} has {found}.")


def _described(categories: list[str], attributes: int, molecules: bool) -> str:
    if molecules:
        return "atoms from SMILES"
    return ", ".join(categories + [f"{attributes} attributes per node"] * bool(attributes)) or "no node features"


def _values(raw: RawGraphs, name: str, molecules: bool) -> pd.Categorical:
    if molecules:
        from sfgda.tasks.molecules import atom_values

        return pd.Categorical.from_codes(raw.categories[name], atom_values(name))
    return pd.Categorical(raw.structure.degrees if name == DEGREE else raw.categories[name])


def _places(values: pd.Categorical, known: list[Any]) -> np.ndarray:
    """Each value's place among the known ones, or -1."""
    place = {value: number for number, value in enumerate(known)}
    return np.array([place.get(value, -1) for value in values.categories], np.int16)[values.codes]


def _category(source: RawGraphs, name: str, molecules: bool) -> Category:
    found = _values(source, name, molecules)
    values, present = found.categories.tolist(), set(found.remove_unused_categories().categories)
    if len(values) > MOST_CATEGORIES:
        raise SfgdaError(
            f"The {name} of {source.origin} has {len(values):,} values, and the limit is {MOST_CATEGORIES:,}. "
            "Measurements belong in the node attributes, or in an x of floats."
        )
    if name != DEGREE and type(values[0]) is int and values[-1] - values[0] < WIDEST_RANGE:
        values = list(range(values[0], values[-1] + 1))  # as in PyG and the benchmark
    return Category(name, values, [value for value in values if value not in present])
