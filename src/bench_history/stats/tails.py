"""Tail probabilities that scipy.special lacks. scipy.stats has them, but takes a second to import."""

import numpy as np
from scipy.special import gammainc, gammaincc, gammaln, ndtr


def upper_tail(z: float, skewness: float) -> float:
    """The chance of a standard score of at least z, by the gamma distribution that has this skewness."""
    if abs(skewness) < 0.001:
        return float(ndtr(-z))
    shape = 4 / skewness**2
    return float((gammaincc if skewness > 0 else gammainc)(shape, max(0.0, shape + 2 * z / skewness)))


def hypergeometric_tail(least: int, marked: int, drawn: int, population: int) -> float:
    """The chance of drawing at least this many marked items: Fisher's exact test, one-sided."""

    def log_ways(among: int, chosen: "np.ndarray | int") -> np.ndarray:
        return np.asarray(gammaln(among + 1) - gammaln(chosen + 1) - gammaln(among - chosen + 1))

    counts = np.arange(max(least, drawn - (population - marked)), min(marked, drawn) + 1)
    ways = log_ways(marked, counts) + log_ways(population - marked, drawn - counts)
    return min(1.0, float(np.exp(ways - log_ways(population, drawn)).sum()))
