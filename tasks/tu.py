"""The TU format: NAME_A.txt, NAME_graph_indicator.txt and their companions, in a folder or a zip."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sfgda.tasks.archives import Members, member, members, reading
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.graphs import Graphs


@dataclass(frozen=True, eq=False)
class TUSet:
    """A data set as its files have it, with None for each optional file that is absent."""

    structure: Graphs  # every node has the one feature 1
    graph_labels: np.ndarray | None  # numbers or words
    node_labels: np.ndarray | None
    attributes: np.ndarray | None  # float32, nodes × width


def bare_graphs(edges: np.ndarray, sizes: np.ndarray) -> Graphs:
    """Undirected graphs that have no features yet."""
    return Graphs.from_edges(np.ones((1, 1)), edges, sizes, np.zeros(sizes.sum(), np.int32))


def read_tu(path: Path) -> TUSet:
    """Parse a folder or zip. Loops and repeated edges are dropped, and one-way edges made mutual."""
    with reading(path), members(path) as files:
        # macOS adds a hidden ._ twin of each file to a zip.
        names = [name.removesuffix("_A.txt") for name in files if name.endswith("_A.txt") and name[0] != "."]
        if len(names) != 1:
            found = f"it has {', '.join(names)}" if names else "it has no NAME_A.txt"
            raise SfgdaError(f"{path} must hold one data set in TU format, but {found}.")
        return _Parser(path, files, names[0]).parse()


@dataclass(frozen=True)
class _Parser:
    path: Path
    files: Members
    name: str

    def parse(self) -> TUSet:
        owners = self.table("graph_indicator", np.int64, columns=1)[:, 0]
        if len(owners) == 0 or owners[0] != 1 or not np.isin(np.diff(owners), (0, 1)).all():
            raise self.fault("graph_indicator", "must number the graphs 1, 2, 3, … in order, with a line per node")
        edges = self.table("A", np.int64, columns=2).T - 1
        self.refuse("A", ((edges < 0) | (edges >= len(owners))).any(0), f"a node out of the range 1 to {len(owners)}")
        self.refuse("A", owners[edges[0]] != owners[edges[1]], "an edge between two graphs")
        attributes = self.optional("node_attributes", len(owners), "nodes", np.float32)
        if attributes is not None:
            self.refuse("node_attributes", ~np.isfinite(attributes).all(1), "a missing, NaN or infinite value")
        return TUSet(
            bare_graphs(edges, np.bincount(owners)[1:]),
            self.labels("graph_labels", owners[-1], "graphs"),
            self.labels("node_labels", len(owners), "nodes"),
            attributes,
        )

    def table(self, kind: str, dtype: type | None, columns: int | None = None) -> np.ndarray:
        content = member(self.files, f"{self.name}_{kind}.txt", self.path)
        if not content or content.isspace():
            return np.zeros((0, columns or 1), dtype)
        with reading(f"{self.name}_{kind}.txt in {self.path}"):
            rows = pd.read_csv(io.BytesIO(content), header=None, dtype=dtype, skipinitialspace=True).to_numpy()
        if columns not in (None, rows.shape[1]):
            raise self.fault(kind, f"has {rows.shape[1]} comma-separated values on a line, not {columns}")
        return rows

    def optional(
        self, kind: str, count: int, of: str, dtype: type | None, columns: int | None = None
    ) -> np.ndarray | None:
        if f"{self.name}_{kind}.txt" not in self.files:
            return None
        rows = self.table(kind, dtype, columns)
        if len(rows) != count:
            raise self.fault(kind, f"has {len(rows):,} lines for {count:,} {of}")
        return rows

    def labels(self, kind: str, count: int, of: str) -> np.ndarray | None:
        rows = self.optional(kind, count, of, None, columns=1)
        if rows is None:
            return None
        self.refuse(kind, pd.isna(rows[:, 0]), "a missing label")
        return np.array(rows[:, 0].tolist())

    def refuse(self, kind: str, bad_rows: np.ndarray, what: str) -> None:
        if bad_rows.any():
            raise self.fault(kind, f"has {what} on line {bad_rows.argmax() + 1}")

    def fault(self, kind: str, complaint: str) -> SfgdaError:
        return SfgdaError(f"{self.name}_{kind}.txt in {self.path} {complaint}.")
