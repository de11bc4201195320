"""How predictions are scored, in percent."""

import numpy as np


def score(metric: str, labels: np.ndarray, probabilities: np.ndarray) -> float:
    if metric == "roc_auc":
        with np.errstate(divide="ignore"):  # odds keep an order that is lost where probabilities round to 1
            return 100 * _roc_auc(labels == 1, probabilities[:, 1].astype(float) / probabilities[:, 0])
    return 100 * float(np.mean(probabilities.argmax(1) == labels))


def _roc_auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outranks a negative, ties counting half. Spares each worker scikit-learn's import."""
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    if not len(negatives) or not len(positives):
        return float("nan")
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))
