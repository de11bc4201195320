"""MNIST and CIFAR-10 as superpixel graphs, converted on all cores in pieces that survive an interruption."""

import gzip
import hashlib
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np

from sfgda.tasks.archives import data_home, member, members, published
from sfgda.tasks.contents import CONTENTS, Contents, verify
from sfgda.tasks.graphs import Graphs, Labelled, pointers
from sfgda.tasks.packing import read_packed, write_packed
from sfgda.tasks.partitions import sample_ids
from sfgda.tasks.points import joined, nearest_edges
from sfgda.tasks.progress import tracked
from sfgda.tasks.superpixels import superpixel_nodes

MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist/"
CIFAR = "https://www.cs.toronto.edu/~kriz/"
CLASSES = 10
IMAGES_PER_PIECE = 500


class Images(NamedTuple):
    pixels: np.ndarray  # uint8, images × height × width × channels; the training set, then the test set
    labels: np.ndarray


def _class_counts(labels: np.ndarray) -> tuple[int, ...]:
    return tuple(np.bincount(labels).tolist())


def mnist() -> Images:
    pixels, labels = [], []
    for part in ("train", "t10k"):
        with published(MNIST, f"{part}-labels-idx1-ubyte.gz") as path:
            labels.append(np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=8))
            verify(f"MNIST {part}", Contents(len(labels[-1]), class_counts=_class_counts(labels[-1])), path)
        with published(MNIST, f"{part}-images-idx3-ubyte.gz") as path:
            flat = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16)
            pixels.append(flat.reshape(CONTENTS[f"MNIST {part}"].graphs, 28, 28, 1))
    return Images(np.concatenate(pixels), np.concatenate(labels))


def cifar10() -> Images:
    names = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]
    with published(CIFAR, "cifar-10-binary.tar.gz") as path, members(path) as files:
        content = b"".join(member(files, name, path) for name in names)
        records = np.frombuffer(content, np.uint8).reshape(-1, 1 + 3 * 32 * 32)
        verify("CIFAR10", Contents(len(records), class_counts=_class_counts(records[:, 0])), path)
    return Images(records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0])


def superpixel_third(images: Images, part: int, k: int, limit: int) -> Labelled:
    """A contiguous third of the images, or a sample of it, with each superpixel joined to its k nearest."""
    ids = np.array_split(np.arange(len(images.labels)), 3)[part]
    ids = ids[sample_ids(images.labels[ids], limit)]
    pieces = [
        Images(images.pixels[piece], images.labels[piece])
        for piece in np.split(ids, range(IMAGES_PER_PIECE, len(ids), IMAGES_PER_PIECE))
    ]
    paths = [_piece_path(piece, k) for piece in pieces]
    workers = joblib.Parallel(min(len(pieces), joblib.cpu_count()), return_as="generator", max_nbytes=None)
    converted = workers(joblib.delayed(_converted)(piece, k, path) for piece, path in zip(pieces, paths))
    graphs = _concatenated(list(tracked(converted, f"Converting {len(ids):,} images", len(pieces))))
    for path in paths:
        path.unlink(missing_ok=True)
    return Labelled(graphs, images.labels[ids].astype(np.int64), CLASSES)


def _piece_path(piece: Images, k: int) -> Path:
    content = hashlib.blake2b(piece.pixels.tobytes(), digest_size=10).hexdigest()
    return data_home() / "pieces" / f"{content}-k{k}.safetensors"


def _converted(piece: Images, k: int, path: Path) -> Graphs:
    data = read_packed(path)
    if data is None:
        nodes = [superpixel_nodes(image) for image in piece.pixels]
        data = Labelled(joined(nodes, [nearest_edges(rows[:, -2:], k) for rows in nodes]), piece.labels, CLASSES)
        write_packed(path, data)
    return data.graphs


def _concatenated(pieces: list[Graphs]) -> Graphs:
    """End to end. Each piece has a row of features for each node."""
    starts = pointers(np.array([len(piece.codes) for piece in pieces])).astype(np.int32)
    return Graphs(
        np.vstack([piece.features for piece in pieces]),
        np.arange(starts[-1], dtype=np.int32),
        pointers(np.concatenate([piece.sizes for piece in pieces])),
        pointers(np.concatenate([piece.degrees for piece in pieces])),
        np.concatenate([piece.neighbours + start for piece, start in zip(pieces, starts)]),
    )
