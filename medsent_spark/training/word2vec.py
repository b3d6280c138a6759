"""Word vectors to start a network from: trained with gensim, or loaded."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors, Word2Vec
from gensim.utils import open as open_compressed

from medsent_spark.errors import MedsentError
from medsent_spark.text.fold import fold
from medsent_spark.text.token_ids import PADDING
from medsent_spark.text.vocabulary import Vocabulary
from medsent_spark.training.job import Job
from medsent_spark.training.recipe import Progress, VectorRecipe

_TOKENS_TO_SEE = 6_000_000
_CHUNK = 4096


def word_vectors(job: Job) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary of the job's corpus, and a vector for each word."""
    recipe, vectors = job.plan.recipe, job.plan.recipe.vectors
    vocabulary = Vocabulary.learn(job.corpus, vectors.max_words, vectors.min_count)
    if vectors.path:
        return vocabulary, load_vectors(Path(vectors.path), vocabulary, recipe.seed)
    return vocabulary, train_vectors(job.corpus, vocabulary, recipe.shape.embedding, vectors, recipe.seed, job.progress)


def train_vectors(
    corpus: Iterable[str], vocabulary: Vocabulary, size: int, recipe: VectorRecipe, seed: int, progress: Progress
) -> np.ndarray:
    """One vector for each word of `vocabulary`. `corpus` is segmented text, and is read once an epoch."""
    hierarchical = recipe.objective == "hierarchical-softmax"
    model = Word2Vec(
        vector_size=size,
        sg=int(recipe.algorithm == "skip-gram"),
        hs=int(hierarchical),
        negative=0 if hierarchical else 5,
        min_count=1,
        seed=seed,
        workers=1,  # more threads would race, and the seed would no longer fix the result
    )
    model.build_vocab(_as_the_network_reads(corpus, vocabulary))
    epochs = recipe.epochs or int(np.clip(_TOKENS_TO_SEE // model.corpus_total_words, 5, 30))
    rates = np.linspace(model.alpha, model.min_alpha, epochs + 1)
    for epoch in range(epochs):
        model.train(
            _as_the_network_reads(corpus, vocabulary),
            total_examples=model.corpus_count,
            epochs=1,
            start_alpha=rates[epoch],
            end_alpha=rates[epoch + 1],
        )
        progress("Word vectors", epoch + 1, epochs)
    return _embedding(model.wv.index_to_key, model.wv.vectors, vocabulary, seed)


def load_vectors(path: Path, vocabulary: Vocabulary, seed: int) -> np.ndarray:
    """Vectors in word2vec's text or binary (.bin) format, or GloVe's."""
    binary = ".bin" in path.suffixes
    try:
        vectors = KeyedVectors.load_word2vec_format(
            str(path), binary=binary, no_header=not binary and not _has_size_line(path)
        )
    except (OSError, ValueError, EOFError) as error:
        raise MedsentError(f"{path} does not hold word2vec or GloVe vectors: {error}") from error
    return _embedding(fold(vectors.index_to_key), vectors.vectors, vocabulary, seed)


def _has_size_line(path: Path) -> bool:
    with open_compressed(str(path), "rb") as file:
        return len(file.readline().split()) == 2


def _as_the_network_reads(corpus: Iterable[str], vocabulary: Vocabulary) -> Iterator[list[str]]:
    """With unknown words spelt out, so that rare characters get vectors too."""
    words, texts = np.array(vocabulary.words, object), iter(corpus)
    while chunk := list(islice(texts, _CHUNK)):
        encoded = vocabulary.encode(chunk)
        yield from (text.tolist() for text in np.split(words[encoded.ids], encoded.offsets[1:-1]))


def _embedding(words: list[str], vectors: np.ndarray, vocabulary: Vocabulary, seed: int) -> np.ndarray:
    # Reversed, so that the more frequent of two words that fold together wins.
    rows = {word: row for row, word in reversed(list(enumerate(words)))}
    known = [(number, rows[word]) for number, word in enumerate(vocabulary.words) if word in rows]
    if not known:
        raise MedsentError("The word vectors share no word with the training texts. Check their language.")
    numbers, sources = np.array(known).T
    centred = vectors[sources] - vectors[sources].mean(axis=0)
    embedding = np.random.default_rng(seed).normal(0, 0.05, (len(vocabulary), vectors.shape[1]))
    embedding[numbers] = centred * (0.3 / max(centred.std(), 1e-6))
    embedding[PADDING] = 0
    return embedding.astype(np.float32)
