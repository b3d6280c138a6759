"""How a model errs on texts it has not seen, in the form needed to correct a mean score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

WORTH = np.array([0.0, 0.5, 1.0])  # of negative, neutral and positive

_SITE_TEXTS = 8  # of one class, for a site's mean to say anything
# Even where held-out sites agree, other sites and topics will not: allow each class's error to vary
# by this share of itself, and by no less than the floor.
_RELATIVE_SPREAD, _LEAST_SPREAD = 0.25, 0.01


@dataclass(frozen=True)
class HeldOutErrors:
    """The lists run over negative, neutral and positive."""

    # A post's probabilities times these values is on average its true worth, whatever its true class.
    values: list[float]
    post_variance: list[float]  # of that product, between posts of each true class
    shared_variance: list[float]  # of its mean: from too few held-out texts, and between sites
    neutral_share: float  # the mean P(neutral)

    @classmethod
    def measure(cls, probabilities: np.ndarray, truth: np.ndarray, sites: np.ndarray) -> Self:
        """`probabilities` is (texts, 3), and `truth` is each text's worth from 0 to 1."""
        sides = np.sign(truth - 0.5).astype(int) + 1
        present = np.unique(sides)
        means = np.array([probabilities[sides == side].mean(axis=0) for side in present])
        bias = np.array([truth[sides == side].mean() for side in present]) - means @ WORTH
        # The least change to the plain worths that removes the bias. A model that cannot tell the
        # classes apart keeps its bias, which then widens the interval.
        values = WORTH + np.linalg.lstsq(means, bias, rcond=0.05)[0]
        residuals = probabilities @ values - truth
        post_variance, shared_variance = np.zeros(3), np.full(3, 0.25**2)
        for side, error in zip(present, bias, strict=True):
            own = residuals[sides == side]
            # One more text, wholly misjudged, so that a small lucky sample does not claim certainty.
            post_variance[side] = (own.var() * len(own) + 0.5) / (len(own) + 1)
            spread = max(_between_sites(own, sites[sides == side]), (_RELATIVE_SPREAD * error) ** 2, _LEAST_SPREAD**2)
            shared_variance[side] = post_variance[side] / len(own) + spread + own.mean() ** 2
        # A class that was not held out is taken to be rare, and as hard as the hardest that was.
        absent = np.setdiff1d(np.arange(3), present)
        post_variance[absent] = post_variance.max()
        values, post_variance, shared_variance = np.round([values, post_variance, shared_variance], 6).tolist()
        return cls(values, post_variance, shared_variance, round(float(probabilities[:, 1].mean()), 6))


def _between_sites(residuals: np.ndarray, sites: np.ndarray) -> float:
    """The variance of the sites' means, less what sampling alone would give."""
    groups = [group for site in set(sites) if len(group := residuals[sites == site]) >= _SITE_TEXTS]
    if len(groups) < 3:
        return 0.0
    sampling = np.mean([residuals.var() / len(group) for group in groups])
    return float(np.var(sorted(group.mean() for group in groups), ddof=1) - sampling)
