"""Learns ALEIM's features and weights by mutual information, and its two trained comparators."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from sklearn.metrics import mutual_info_score
from sklearn.svm import SVC

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.aleim import opinions, polarity_matrix
from medsent_spark.training.job import Job, Learned
from medsent_spark.training.lexicon import class_worth, merged_polarity
from medsent_spark.training.plan import AleimPlan

_MOST_CANDIDATES = 200  # selection compares every pair, and rarer nouns carry next to no information


def learn(job: Job) -> Learned:
    plan, worth = job.plan.aleim, class_worth(job.train, "ALEIM")
    if len(job.train.classes) != 2:
        raise MedsentError("ALEIM tells negative from positive. Leave out the neutral texts, or use another method.")
    positive, polarity = worth == 1, merged_polarity(job.plan.lexicon)
    reviews = opinions(job.train.texts, job.plan.text.language, polarity)
    counts = Counter(feature for review in reviews for feature in review)
    features = [feature for feature, count in counts.most_common(_MOST_CANDIDATES) if count >= plan.min_reviews]
    if not features:
        raise MedsentError(f"No noun is judged in {plan.min_reviews} reviews, so ALEIM has no features.")
    notes = {}
    if job.plan.architecture == "aleim-svm":
        values = polarity_matrix(reviews, features, polarity)
        gamma = 1 / max(values.var() * len(features), 1e-9)
        machine = SVC(gamma=gamma).fit(values, positive, sample_weight=job.train.weights)
        config = {"gamma": gamma, "threshold": -machine.intercept_[0]}
        arrays = {"support": machine.support_vectors_, "weights": machine.dual_coef_[0]}
    else:
        if job.plan.architecture == "aleim-idf":
            weights = np.log(len(reviews) / np.array([counts[feature] for feature in features]))
        else:
            adjectives = {name: _codes([review.get(name, "") for review in reviews]) for name in features}
            relevance = select_features(adjectives, positive, plan)
            features, weights = list(relevance), _weights(relevance, plan)
            notes = {"features": dict(zip(features, weights.round(5).tolist(), strict=True))}
        sums = polarity_matrix(reviews, features, polarity) @ weights
        config, arrays = {"threshold": _threshold(sums, positive)}, {"weights": weights}
    return Learned(config, {"features": features, "polarity": polarity}, arrays, notes)


def select_features(adjectives: Mapping[str, np.ndarray], classes: np.ndarray, plan: AleimPlan) -> dict[str, float]:
    """The chosen features and their mutual information with the class, in the order chosen.

    Each round takes the largest R2C: relevance over the redundancy with what is already chosen.
    """
    relevance = {name: mutual_info_score(classes, values) for name, values in adjectives.items()}
    redundancy = {name: 0.0 for name in adjectives if relevance[name] > 1e-12}
    chosen: dict[str, float] = {}

    def r2c(name: str) -> float:
        return relevance[name] / (plan.delta * redundancy[name]) if plan.delta * redundancy[name] > 0 else np.inf

    while redundancy:
        best = max(redundancy, key=lambda name: (r2c(name), relevance[name]))
        if r2c(best) < (1 if plan.keep_weak else plan.theta):
            break
        chosen[best] = relevance[best]
        del redundancy[best]
        explained = relevance[best] / mutual_info_score(adjectives[best], adjectives[best])  # I(c; s) / H(s)
        for name in redundancy:
            redundancy[name] += explained * mutual_info_score(adjectives[best], adjectives[name])
    return chosen


def _weights(relevance: Mapping[str, float], plan: AleimPlan) -> np.ndarray:
    information = np.array(list(relevance.values()))
    expert = np.array([plan.expert_weights.get(name, 0.0) for name in relevance])
    expert = expert if expert.any() else np.ones(len(relevance))
    return plan.alpha * information / information.sum() + (1 - plan.alpha) * expert / expert.sum()


def _threshold(sums: np.ndarray, positive: np.ndarray) -> float:
    """The two classes' mean sums, averaged by the classes' sizes."""
    return float(
        np.average([sums[positive].mean(), sums[~positive].mean()], weights=[positive.sum(), (~positive).sum()])
    )


def _codes(values: list[str]) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
