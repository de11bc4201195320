"""What adapting gives a user: a row for each input row, and a summary."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sfgda.benchmark.release import Release
from sfgda.tasks.classes import FOREIGN, class_numbers, first_foreign
from sfgda.tasks.files import write_whole
from sfgda.tasks.raw import RawGraphs
from sfgda.tasks.scores import score
from sfgda.tasks.spreadsheets import csv_text

DECIMALS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """The arrays have a row for each readable graph; `table` has one for each row of the input."""

    method: str
    release: Release
    target: RawGraphs
    probabilities: np.ndarray
    source_probabilities: list[np.ndarray]  # of each source model, the primary first
    trusted: np.ndarray | None  # None for a method that selects no graphs

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._columns())

    def write(self, path: Path) -> None:
        columns = self._columns()
        write_whole(path, csv_text(list(columns), zip(*columns.values())))

    def summary(self) -> str:
        return "\n".join([*self._without_labels(), *self._with_labels()])

    def _columns(self) -> dict[str, list[Any]]:
        target, names, readable = self.target, self.release.classes, self.target.readable

        def by_row(values: list[Any]) -> list[Any]:
            found = dict(zip(readable, values))
            return [found.get(row) for row in range(len(target.ids))]

        def classes(probabilities: np.ndarray) -> list[Any]:
            return by_row([names[number] for number in probabilities.argmax(1)])

        shares = self.probabilities.astype(np.float64).round(DECIMALS).T.tolist()
        return {
            "id": target.ids,
            **({"smiles": target.smiles} if target.smiles else {}),
            "prediction": classes(self.probabilities),
            **{f"probability_{name}": by_row(column) for name, column in zip(names, shares)},
            "source_prediction": classes(self.source_probabilities[0]) if self.source_probabilities else by_row([]),
            "trusted": by_row([] if self.trusted is None else self.trusted.tolist()),
            "problem": [target.problems.get(row) for row in range(len(target.ids))],
        }

    def _without_labels(self) -> Iterator[str]:
        predicted, names = self.probabilities.argmax(1), self.release.classes
        votes = np.array([probabilities.argmax(1) for probabilities in self.source_probabilities])

        def shares(counts: np.ndarray) -> str:
            return ", ".join(f"{name} {count / counts.sum():.1%}" for name, count in zip(names, counts))

        yield f"Graphs predicted by {self.method}: {len(predicted):,}."
        yield from self.target.problem_note("which keep their rows, with the reason")
        yield f"Class shares in the source's labels: {shares(np.array(self.release.class_counts))}."
        if len(votes):
            yield f"Class shares by the source model: {shares(np.bincount(votes[0], minlength=len(names)))}."
        yield f"Class shares predicted: {shares(np.bincount(predicted, minlength=len(names)))}."
        if len(votes):
            yield f"Changed from the source model's prediction: {np.mean(votes[0] != predicted):.1%}."
        if len(votes) > 1:
            agreed = (votes == votes[0]).all(0).mean()
            yield f"Committee agreement: all {len(votes)} source models agree on {agreed:.1%}."
        if self.trusted is not None:
            yield f"Trusted by the method: {self.trusted.mean():.1%}."
        if self.release.vocabulary.categories:
            graphs, values = self.release.vocabulary.unseen(self.target)
            named = f" ({'; '.join(values)})" if values else ""
            yield f"Graphs with features unseen at the source: {graphs:,}{named}."

    def _with_labels(self) -> Iterator[str]:
        numbers = class_numbers(self.target, self.release.classes)
        if foreign := np.count_nonzero(numbers == FOREIGN):
            example = first_foreign(self.target, numbers)
            yield f"Not scored, since the label is none of the source's classes: {foreign:,}, such as '{example}'."
        scored = numbers >= 0
        metrics = {"accuracy": "Accuracy"} | ({"roc_auc": "ROC-AUC"} if len(self.release.classes) == 2 else {})
        for metric, title in metrics.items() if scored.any() else ():
            arrays = [self.probabilities, *self.source_probabilities[:1]]
            after, *before = (score(metric, numbers[scored], probabilities[scored]) for probabilities in arrays)
            if not math.isnan(after):
                unadapted = f" (the source model: {before[0]:.1f})" if before else ""
                yield f"{title} on the {scored.sum():,} with a label: {after:.1f}{unadapted}."
