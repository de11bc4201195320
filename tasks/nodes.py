"""Matcha's node-level domains: one graph each, with the label -1 on nodes that are neither trained on nor scored."""

import io
import json
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from sfgda.tasks.archives import member, members, published
from sfgda.tasks.contents import Contents, verify
from sfgda.tasks.graphs import Graphs, Labelled
from sfgda.tasks.partitions import fixed_random
from sfgda.tasks.publishers import ogb_table

H2GCN = "https://public-files.jiongzhu.net/"
TWITCH = (
    "https://raw.githubusercontent.com/CUAI/Non-Homophily-Benchmarks/"
    "af14a88470d30b1dadd3803d911dfc1064bcf172/data/twitch/"
)
OGB_NODES = "https://snap.stanford.edu/ogb/data/nodeproppred/"

UNUSED = -1
CSBM_NODES, CSBM_WIDTH, CSBM_SEPARATION = 5000, 2000, 0.03
TWITCH_WIDTH = 3170
ARXIV_CLASSES, ARXIV_SOURCE_UNTIL, ARXIV_SCORED_AFTER = 40, 2011, 2014


class Network(NamedTuple):
    features: np.ndarray
    edges: np.ndarray  # 2 × E, from and to
    labels: np.ndarray
    classes: int

    def domain(self, directed: bool, used: np.ndarray | bool = True) -> Labelled:
        graphs = Graphs.from_edges(self.features, self.edges, np.array([len(self.labels)]), directed=directed)
        return Labelled(graphs, np.where(used, self.labels, UNUSED).astype(np.int64), self.classes)

    def contents(self) -> Contents:
        return Contents(1, len(self.features), self.edges.shape[1], tuple(np.bincount(self.labels).tolist()))


def csbm(density: float, homophily: float, attribute_shift: float, seed: int) -> Labelled:
    """A contextual stochastic block model. As in Matcha's code, the mean degree is half of `density`."""
    random = fixed_random(seed)
    labels = np.repeat([1, 0], CSBM_NODES // 2)
    centres = (2 * labels - 1) * CSBM_SEPARATION + attribute_shift
    features = (centres[:, None] + random.standard_normal((CSBM_NODES, CSBM_WIDTH))) / np.sqrt(CSBM_WIDTH)
    chance_by_class = density / CSBM_NODES * np.where(labels == np.array([[0], [1]]), homophily, 1 - homophily)
    earlier = [np.flatnonzero(random.random_sample(i) < chance_by_class[label, :i]) for i, label in enumerate(labels)]
    edges = np.stack([np.repeat(np.arange(CSBM_NODES), [len(nodes) for nodes in earlier]), np.concatenate(earlier)])
    return Network(features, edges, labels, 2).domain(directed=False)


def heterophilous(network: Network) -> Network:
    """Lower edge homophily to 0.2: keep every edge between classes, and one within a class for each four of those."""
    senders, receivers = network.labels[network.edges]
    keep = senders != receivers
    keep[fixed_random(42).permutation(np.flatnonzero(~keep))[: keep.sum() // 4]] = True
    return network._replace(edges=network.edges[:, keep])


def _csr(arrays: np.lib.npyio.NpzFile, name: str) -> sparse.csr_array:
    parts = tuple(arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
    return sparse.csr_array(parts, shape=tuple(arrays[f"{name}_shape"]))


def synthetic_pair(dataset: str) -> dict[str, Network]:
    """The first replicate of H2GCN's Syn-Cora or Syn-Products, at homophily 0.8 (source) and 0.2 (target)."""
    pair = {}
    with published(H2GCN, f"{dataset.lower()}-npz.tar.gz") as path, members(path) as files:
        for role, name in (("source", "h0.80-r1.npz"), ("target", "h0.20-r1.npz")):
            arrays = np.load(io.BytesIO(member(files, name, path)))
            edges, labels = np.array(_csr(arrays, "adj").nonzero()), arrays["labels"]
            pair[role] = Network(_csr(arrays, "attr").toarray(), edges, labels, int(labels.max()) + 1)
            verify(dataset, pair[role].contents(), path)
    return pair


def syn_products(pair: dict[str, Network], role: str) -> Labelled:
    return pair[role].domain(directed=False)


def syn_cora(pair: dict[str, Network], role: str) -> Labelled:
    """Both graphs have the same nodes in different orders, so the quarter to train on is chosen by content."""
    network = pair[role]
    key = (network.features * 1.001 ** np.arange(network.features.shape[1])).sum(1)
    order = np.argsort(key, kind="stable")
    trained = np.zeros(len(order), bool)
    for label in range(network.classes):
        trained[order[network.labels[order] == label][::4]] = True
    return network.domain(directed=False, used=trained if role == "source" else ~trained)


def twitch(language: str, role: str) -> Labelled:
    name, folder = f"Twitch {language}", f"{TWITCH}{language}/"
    with published(folder, f"musae_{language}_target.csv") as path:
        labels = pd.read_csv(path).sort_values("new_id")["mature"].to_numpy(np.int64)
        verify(name, Contents(1, len(labels), class_counts=tuple(np.bincount(labels).tolist())), path)
    with published(folder, f"musae_{language}_edges.csv") as path:
        edges = pd.read_csv(path)[["from", "to"]].to_numpy(np.int64).T
        verify(name, Contents(1, edges=edges.shape[1]), path)
    with published(folder, f"musae_{language}_features.json") as path:
        present = json.loads(path.read_bytes())
        verify(name, Contents(1, len(present)), path)
        features = np.zeros((len(labels), TWITCH_WIDTH), np.float32)
        for node, columns in present.items():
            features[int(node), columns] = 1
    network = Network(features, edges, labels, 2)
    return (network if role == "source" else heterophilous(network)).domain(directed=True)


def arxiv_papers() -> tuple[Network, np.ndarray]:
    """The citation graph, and each paper's year."""
    with published(OGB_NODES, "arxiv.zip") as path, members(path) as files:
        labels, years = (ogb_table(files, name, path)[:, 0] for name in ("node-label", "node_year"))
        features, edges = ogb_table(files, "node-feat", path, np.float32), ogb_table(files, "edge", path).T
        network = Network(features, edges, labels, ARXIV_CLASSES)
        verify("OGB-Arxiv", network.contents(), path)
    return network, years


def arxiv(papers: tuple[Network, np.ndarray], role: str) -> Labelled:
    network, years = papers
    if role == "target":
        return heterophilous(network).domain(directed=True, used=years > ARXIV_SCORED_AFTER)
    early = years <= ARXIV_SOURCE_UNTIL
    edges = (np.cumsum(early) - 1)[network.edges[:, early[network.edges].all(0)]]
    return Network(network.features[early], edges, network.labels[early], network.classes).domain(directed=True)
