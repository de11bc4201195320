"""Users' files, made up for tests."""

import itertools
import zipfile

import numpy as np


def molecule_rows(count, longest=6):
    """Ids, SMILES and classes: chains that are active if they end in a nitro group."""
    chains = ["".join(atoms) for size in range(1, longest + 1) for atoms in itertools.product("CN", repeat=size)]
    ends = [("[N+](=O)[O-]", "active"), ("O", "inactive"), ("c1ccccc1", "inactive")]
    chosen = zip(np.random.default_rng(longest).choice(chains, count), itertools.cycle(ends))
    return [(f"m{number}", f"{chain}C{end}", label) for number, (chain, (end, label)) in enumerate(chosen)]


def write_csv(path, rows, header=("id", "smiles", "label"), separator=","):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in [header, *rows]), encoding="utf-8")
    return path


def tu_tables(data, names=None):
    """The TU files of a Labelled whose features are one-hot, as lists of lines."""
    graphs = data.graphs
    return {
        "A": [f"{a + 1}, {b + 1}" for a, b in zip(graphs.receivers, graphs.neighbours)],
        "graph_indicator": list(graphs.owners + 1),
        "graph_labels": [names[label] if names else label for label in data.labels],
        "node_labels": list(graphs.features.argmax(1)[graphs.codes]),
    }


def write_tu(path, tables, prefix="SET/SET"):
    """A zip or a folder, by the path's suffix. A table that is None is left out."""
    files = {
        f"{prefix}_{kind}.txt": "".join(f"{x}\n" for x in rows) for kind, rows in tables.items() if rows is not None
    }
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    else:
        for name, text in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_text(text)
    return path
