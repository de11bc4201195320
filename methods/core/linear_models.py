"""scikit-learn's linear classifiers as plain arrays, which can be released."""

from typing import Any

import numpy as np
from scipy import sparse


def fitted_weights(
    classifier: Any, x: sparse.csr_array, labels: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases, a column for each class. One that the source lacks is never predicted."""
    present = np.unique(labels)
    weights, bias = np.zeros((x.shape[1], classes)), np.full(classes, -np.inf)
    bias[present] = 0
    if len(present) > 1:
        classifier.fit(x, labels)
        scored = present[-len(classifier.coef_) :]  # of two classes, the second alone
        weights[:, scored], bias[scored] = classifier.coef_.T, classifier.intercept_
    return weights, bias
