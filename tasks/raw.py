"""A user's graphs as they were read, before a vocabulary turns them into features and class numbers."""

from dataclasses import dataclass, field

import numpy as np

from sfgda.tasks.graphs import Graphs

NODE_LABEL = "node label"


@dataclass(frozen=True)
class Columns:
    """The headings of a CSV file's columns; one that is empty is looked for by its usual names."""

    smiles: str = ""
    label: str = ""
    id: str = ""


@dataclass(frozen=True, eq=False)
class RawGraphs:
    """The lists have an entry for each row of the input. `structure` has a graph for each row without a problem."""

    origin: str  # for messages
    structure: Graphs
    ids: list[str] | list[int]
    labels: list[str] | None  # as written; None if the input has none at all
    categories: dict[str, np.ndarray] = field(default_factory=dict)  # each a number or a word per node
    attributes: np.ndarray | None = None  # nodes × width
    smiles: list[str] | None = None
    problems: dict[int, str] = field(default_factory=dict)  # why a row has no graph
    label_column: str = ""

    @property
    def readable(self) -> list[int]:
        """The row of each graph."""
        return [row for row in range(len(self.ids)) if row not in self.problems]

    def problem_note(self, fate: str) -> list[str]:
        if not self.problems:
            return []
        row, problem = next(iter(self.problems.items()))
        return [
            f"Unreadable SMILES in {self.origin}: {len(self.problems):,} of {len(self.ids):,} rows, {fate}. "
            f"The first is number {row + 1:,}: {problem}."
        ]
