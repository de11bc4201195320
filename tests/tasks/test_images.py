import io
import tarfile

import joblib
import numpy as np
import pytest
from sklearn.neighbors import kneighbors_graph

from sfgda.tasks import images
from sfgda.tasks.contents import CONTENTS, Contents
from sfgda.tasks.images import Images, superpixel_third
from sfgda.tasks.points import joined, nearest_edges
from sfgda.tasks.registry import all_tasks
from sfgda.tasks.superpixels import superpixel_nodes

NOISE = Images(np.random.default_rng(0).integers(0, 256, (18, 28, 28, 1), np.uint8) // 8, np.arange(18) % 2)


def assert_same(left, right):
    for name in ("features", "codes", "node_ptr", "edge_ptr", "neighbours"):
        np.testing.assert_array_equal(getattr(left.graphs, name), getattr(right.graphs, name))


@pytest.fixture
def conversions(monkeypatch, data_home):
    """Lists the images converted, in this process, in pieces of two."""
    seen = []
    monkeypatch.setattr(images, "IMAGES_PER_PIECE", 2)
    monkeypatch.setattr(images, "superpixel_nodes", lambda image: seen.append(image) or superpixel_nodes(image))
    with joblib.parallel_config("sequential"):
        yield seen


def test_neighbours_equal_scikit_learns_made_mutual():
    points = np.random.default_rng(0).random((40, 2))
    nearest = kneighbors_graph(points, 5).toarray()
    adjacency = joined([points], [nearest_edges(points, 5)]).adjacency().toarray()
    np.testing.assert_array_equal(adjacency, np.maximum(nearest, nearest.T))


def test_a_graph_smaller_than_k_is_complete():
    assert [nearest_edges(np.eye(n, 2), 5).shape[1] for n in (1, 3)] == [0, 6]


def test_a_blank_image_keeps_its_colour_and_the_cap():
    nodes = superpixel_nodes(np.full((28, 28, 1), 51, np.uint8))
    assert 40 < len(nodes) <= 75
    np.testing.assert_allclose(nodes[:, 0], 0.2)
    assert 0 <= nodes[:, 1:].min() < 0.1 and 0.9 < nodes[:, 1:].max() <= 1


def test_a_sample_converts_only_its_own_images(conversions):
    assert len(superpixel_third(NOISE, 1, 5, 4).graphs) == len(conversions) == 4


def test_an_interrupted_conversion_resumes(conversions, monkeypatch, data_home):
    unbroken = superpixel_third(NOISE, 0, 5, 0)
    conversions.clear()

    def interrupt_the_fifth(points, k):
        if len(conversions) > 4:
            raise KeyboardInterrupt
        return nearest_edges(points, k)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(images, "nearest_edges", interrupt_the_fifth)
        superpixel_third(NOISE, 0, 5, 0)
    conversions.clear()
    assert_same(superpixel_third(NOISE, 0, 5, 0), unbroken)
    assert len(conversions) == 2
    assert list((data_home / "pieces").iterdir()) == []


def test_pieces_on_several_cores_equal_one_piece(monkeypatch, data_home):
    whole = superpixel_third(NOISE, 2, 7, 0)
    monkeypatch.setattr(images, "IMAGES_PER_PIECE", 4)
    assert_same(superpixel_third(NOISE, 2, 7, 0), whole)


def test_cifar_batches_are_read_in_order_with_their_colour_planes(mirror, monkeypatch, loaded):
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    with tarfile.open(mirror / "cifar-10-binary.tar.gz", "w:gz") as tar:
        for label, name in reversed(list(enumerate(names))):
            record = bytes([label, *[255] * 1024, *[51] * 1024, *[0] * 1024])
            entry = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            entry.size = len(record)
            tar.addfile(entry, io.BytesIO(record))
    monkeypatch.setitem(CONTENTS, "CIFAR10", Contents(6, class_counts=(1,) * 6))
    first, last = loaded(all_tasks()["CIFAR10/edge/C0-C2"])
    assert (first.labels.tolist(), last.labels.tolist()) == ([0, 1], [4, 5])
    assert np.allclose(first.graphs.features[:, :3], [1, 0.2, 0])
    assert (first.graphs.degrees.min(), last.graphs.degrees.min()) == (6, 12)


def test_an_mnist_sample_is_near_the_papers_means(shared, loaded):
    sparse, dense = (data.graphs for data in loaded(all_tasks()["MNIST/edge/S0-S2"], max_images=200))
    means = sparse.sizes.mean(), sparse.edge_counts.mean(), dense.edge_counts.mean()
    assert means == pytest.approx((70.6, 204.40, 360.41), rel=0.025)
