"""The published graph-classification sets: fetched, parsed and checked against their known contents."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from sfgda.tasks.archives import Members, downloads, member, members, published
from sfgda.tasks.contents import Contents, verify
from sfgda.tasks.errors import SfgdaError
from sfgda.tasks.features import atom_features, by_degree, continuous, with_classes
from sfgda.tasks.graphs import Graphs, Labelled, pointers
from sfgda.tasks.tu import TUSet, bare_graphs, read_tu

TU = "https://www.chrsmrrs.com/graphkerneldatasets/"
OGB_MOLECULES = "https://snap.stanford.edu/ogb/data/graphproppred/csv_mol_download/"


def contents_of(graphs: Graphs, labels: np.ndarray | None, node_labels: np.ndarray | None = None) -> Contents:
    class_counts = () if labels is None else tuple(np.unique(labels, return_counts=True)[1].tolist())
    kinds = 0 if node_labels is None else len(np.unique(node_labels))
    return Contents(len(graphs), len(graphs.codes), len(graphs.neighbours) // 2, class_counts, kinds)


def tu_set(name: str) -> TUSet:
    with published(TU, f"{name}.zip") as path:
        data = read_tu(path)
        verify(name, contents_of(data.structure, data.graph_labels, data.node_labels), path)
    return data


def frankenstein(data: TUSet, features: str) -> Labelled:
    if features == "degree":
        return by_degree(data)
    if data.attributes is None:
        raise SfgdaError(
            "FRANKENSTEIN.zip has no FRANKENSTEIN_node_attributes.txt. Use one-hot degrees with "
            f"--set data.frankenstein=degree, or replace the archive (in SFGDA_MIRROR, or {downloads()}) "
            f"with {TU}FRANKENSTEIN.zip."
        )
    return with_classes(continuous(data.structure, data.attributes), data.graph_labels)


def ogb_table(files: Members, name: str, path: Path, dtype: type = np.int64) -> np.ndarray:
    """One of the gzipped, headerless tables of OGB's raw format."""
    content = io.BytesIO(member(files, f"{name}.csv.gz", path))
    return pd.read_csv(content, header=None, dtype=dtype, compression="gzip").to_numpy()


def molhiv() -> Labelled:
    with published(OGB_MOLECULES, "hiv.zip") as path, members(path) as files:
        sizes, edge_counts, labels = (
            ogb_table(files, name, path)[:, 0] for name in ("num-node-list", "num-edge-list", "graph-label")
        )
        edges = ogb_table(files, "edge", path).T + np.repeat(pointers(sizes)[:-1], edge_counts)
        graphs = atom_features(bare_graphs(edges, sizes), ogb_table(files, "node-feat", path))
        verify("ogbg-molhiv", contents_of(graphs, labels), path)
    return with_classes(graphs, labels)
