"""One image as a graph of SLIC superpixels, cut as the scikit-image of the original benchmark cut it."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from skimage.color import rgb2lab
from skimage.segmentation import slic
from skimage.util import regular_grid


class Slic(NamedTuple):
    first_request: int
    max_segments: int
    compactness: float


GREY = Slic(95, 75, 0.25)
COLOUR = Slic(200, 150, 10.0)


@cache
def _requests(height: int, width: int, first_request: int) -> list[tuple[int, float, float]]:
    """Falling numbers of segments to ask for, with size factors. Numbers that would change nothing are left out."""

    def distinct() -> Iterator[tuple[int, float, float]]:
        area, seen = height * width, set()
        for request in range(first_request, 0, -1):
            centroids = np.empty((1, height, width))[regular_grid((1, height, width), request)].size
            sizes = int(0.5 * area / request), int(3 * area / request)
            if (centroids, sizes) not in seen:
                seen.add((centroids, sizes))
                # scikit-image once scaled these sizes by the request, and now does by the number of centroids.
                yield request, (sizes[0] + 0.5) * centroids / area, (sizes[1] + 0.5) * centroids / area

    return list(distinct())


def segments(image: np.ndarray) -> np.ndarray:
    """The superpixel of each pixel, for a height × width × channels image in [0, 1]."""
    height, width, channels = image.shape
    settings, values = (COLOUR, rgb2lab(image)) if channels == 3 else (GREY, image)
    # Current versions stretch the image to [0, 1] first; this undoes their effect on compactness.
    compactness = settings.compactness / (np.ptp(values) or 1)
    for request, min_factor, max_factor in _requests(height, width, settings.first_request):
        labels = slic(
            values,
            n_segments=request,
            compactness=compactness,
            min_size_factor=min_factor,
            max_size_factor=max_factor,
            convert2lab=False,
            start_label=0,
        )
        if labels.max() < settings.max_segments:
            break
    return labels


def superpixel_nodes(pixels: np.ndarray) -> np.ndarray:
    """A row per superpixel of an 8-bit image: its mean colour, then its centroid's row and column, all in [0, 1]."""
    image = pixels / 255
    labels = segments(image).ravel()
    rows, columns = np.indices(image.shape[:2])
    planes = [*image.transpose(2, 0, 1), rows, columns]
    means = np.column_stack([np.bincount(labels, plane.ravel()) for plane in planes]) / np.bincount(labels)[:, None]
    means[:, -2:] /= np.array(image.shape[:2]) - 1
    return means
