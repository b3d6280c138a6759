"""The one interface behind which every architecture scores."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Logits(NamedTuple):
    values: np.ndarray  # (texts, logits), laid out as Bundle.logit_columns says
    truncated: np.ndarray | bool = False  # for each text, whether its middle was left out
    unknown_share: np.ndarray | float = np.nan  # of each text's words, where the classifier keeps count


class Classifier(Protocol):
    """Made from a bundle and a device."""

    def logits(self, segmented: Sequence[str]) -> Logits:
        """Each text has at least one token."""
        ...
