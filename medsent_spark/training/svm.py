"""Learns the linear SVM."""

from dataclasses import asdict

import numpy as np
from scipy import sparse
from scipy.special import rel_entr
from sklearn.svm import LinearSVC

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.features import FeatureSet, Unit, mean_vectors
from medsent_spark.text.tagging import Tagged
from medsent_spark.training.job import Job, Learned

_CHINESE_NGRAMS: dict[Unit, int] = {"char": 3}
_OTHER_NGRAMS: dict[Unit, int] = {"word": 2, "char": 5}
_NEVER = -10.0  # the margin of a class that no text has


def learn(job: Job) -> Learned:
    plan, language = job.plan.svm, job.plan.text.language
    ngrams = plan.ngrams if plan.ngrams is not None else _CHINESE_NGRAMS if language == "zh" else _OTHER_NGRAMS
    features = FeatureSet(dict(sorted(ngrams.items())), plan.weighting, plan.embeddings)
    if not (features.ngrams or features.embeddings):
        raise MedsentError("The SVM has no features. Set svm.ngrams, or svm.embeddings = true.")
    tagged = features.tags(job.train.texts, language)
    vocabulary: dict[str, list[str]] = {"ngrams": [], "words": []}
    weights, blocks = {}, {}
    if features.ngrams:
        vocabulary["ngrams"], weights["ngram_weights"], blocks["ngram"] = _ngram_block(job, features, tagged)
    if features.embeddings:
        from medsent_spark.training.word2vec import word_vectors

        words, weights["vectors"] = word_vectors(job)
        vocabulary["words"] = words.words
        rows = {word: row for row, word in enumerate(words.words)}
        blocks["vector"] = sparse.csr_matrix(mean_vectors(tagged, rows, weights["vectors"]))

    matrix = sparse.hstack(list(blocks.values()), "csr")
    machines = [_machine(job, matrix, output) for output in job.train.outputs]
    coefficients, weights["bias"] = (np.hstack(parts) for parts in zip(*machines, strict=True))
    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    weights |= {f"{name}_coefficients": part for name, part in zip(blocks, np.split(coefficients, ends), strict=False)}
    return Learned(asdict(features), vocabulary, {name: array.astype(np.float32) for name, array in weights.items()})


def mutual_information(counts: sparse.csr_matrix, labels: np.ndarray) -> np.ndarray:
    """Between the class and the presence of each column, in nats."""
    classes = np.equal.outer(labels, np.unique(labels)) / len(labels)
    present = (counts > 0).T @ classes
    joints = (present, np.maximum(classes.sum(axis=0) - present, 0))
    return np.sum(
        [rel_entr(joint, joint.sum(axis=1, keepdims=True) * classes.sum(axis=0)).sum(axis=1) for joint in joints],
        axis=0,
    )


def _ngram_block(
    job: Job, features: FeatureSet, tagged: list[Tagged]
) -> tuple[list[str], np.ndarray, sparse.csr_matrix]:
    counter = features.counter(job.plan.text.language)
    counts = counter.fit_transform(zip(job.train.texts, tagged, strict=True))
    information = np.sum(
        [
            mutual_information(counts[job.train.labelled_for(output)], job.train.only(output).labels)
            for output in job.train.outputs
        ],
        axis=0,
    )
    kept = np.sort(np.argsort(-information, kind="stable")[: job.plan.svm.max_features])
    counts = counts[:, kept].tocsr()
    weights = {
        "presence": np.ones(len(kept)),
        "tfidf": np.log((1 + counts.shape[0]) / (1 + counts.getnnz(axis=0))) + 1,
        # The root, because after normalising the few strongest n-grams would otherwise be all that counts.
        "mi": np.sqrt(np.maximum(information[kept], 0)),
    }[features.weighting]
    return counter.get_feature_names_out()[kept].tolist(), weights, features.weigh(counts, weights)


def _machine(job: Job, matrix: sparse.csr_matrix, output: str) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients (features, classes) and the bias of one output."""
    plan, examples = job.plan.svm, job.train.only(output)
    classes, seen = len(examples.classes), np.unique(examples.labels)
    coefficients, bias = np.zeros((matrix.shape[1], classes), np.float32), np.full(classes, _NEVER)
    if len(seen) < 2:
        bias[seen] = 0
        return coefficients, bias
    machine = LinearSVC(C=plan.c, class_weight="balanced" if plan.balanced else None, random_state=job.plan.recipe.seed)
    machine.fit(matrix[job.train.labelled_for(output)], examples.labels, sample_weight=examples.weights)
    # scikit-learn keeps one row for two classes, and none for a class that is never the label.
    signs = np.array([[-1.0], [1.0]]) if len(seen) == 2 else np.eye(len(seen))
    coefficients[:, machine.classes_] = (signs @ machine.coef_).T
    bias[machine.classes_] = signs @ machine.intercept_
    return coefficients, bias
