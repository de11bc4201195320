"""Paired tests, effect sizes and intervals."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from sfgda.benchmark.reporting.render import Cell

LEVEL = 0.05


class Interval(NamedTuple):
    mean: float
    low: float
    high: float

    @property
    def cell(self) -> Cell | None:
        return None if math.isnan(self.low) else Cell(f"{self.low:+.2f} to {self.high:+.2f}", self.low)


def mean_interval(differences: np.ndarray) -> Interval:
    """The mean and its 95% t interval, which takes two values or more."""
    mean, size = float(differences.mean()), len(differences)
    if size < 2:
        return Interval(mean, math.nan, math.nan)
    margin = float(stats.t.ppf(1 - LEVEL / 2, size - 1) * differences.std(ddof=1)) / math.sqrt(size)
    return Interval(mean, mean - margin, mean + margin)


def wilcoxon(differences: np.ndarray) -> tuple[float, float]:
    """The two-sided signed-rank test's W and p. Zero differences are dropped."""
    if not differences.any():
        return 0.0, 1.0
    result = stats.wilcoxon(differences)
    return float(result.statistic), float(result.pvalue)


def holm(p_values: list[float]) -> list[float]:
    from statsmodels.stats.multitest import multipletests

    return multipletests(p_values, method="holm")[1].tolist() if p_values else []


def rank_biserial(differences: np.ndarray) -> float:
    """The signed-rank test's effect size: from -1, when every difference is negative, to 1."""
    nonzero = differences[differences != 0]
    ranks = stats.rankdata(np.abs(nonzero))
    return float((ranks * np.sign(nonzero)).sum() / ranks.sum()) if len(nonzero) else 0.0


def rank_agreement(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Kendall's τ-b and Spearman's ρ; NaN when either side ranks nothing above anything."""
    if len(set(first)) < 2 or len(set(second)) < 2:
        return math.nan, math.nan
    return float(stats.kendalltau(first, second).statistic), float(stats.spearmanr(first, second).statistic)


def critical_difference(methods: int, tasks: int) -> float:
    """Nemenyi's: the least difference in average rank that is significant."""
    quantile = stats.studentized_range.ppf(1 - LEVEL, methods, math.inf) / math.sqrt(2)
    return float(quantile * math.sqrt(methods * (methods + 1) / (6 * tasks)))
