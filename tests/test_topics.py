import random

import numpy as np
import pytest
from gensim.models import LdaModel

from medsent_spark.text.settings import TextSettings
from medsent_spark.text.tokenizer import Tokenizer
from medsent_spark.topics.corpus import WordCounter, content_words
from medsent_spark.topics.fit import fit_topics
from medsent_spark.topics.inference import infer
from medsent_spark.topics.lineage import successors
from medsent_spark.topics.model import ALPHA, NO_TOPIC
from medsent_spark.topics.plan import FitSettings
from tests.invented import posts_about

FOUR = ["queue", "bill", "ward", "child"]


def segmented(topics, each=200, seed=0):
    return Tokenizer(TextSettings()).segment(posts_about(topics, each, seed))


def generated(topics, seed):
    """Posts drawn as LDA assumes: each mostly from one topic's words, and partly from words that all share."""
    chance, words = (
        np.random.default_rng(seed),
        [f"w{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(40 * topics + 60)],
    )
    zipf = 1 / np.arange(3, 43) / (1 / np.arange(3, 43)).sum()
    truth = chance.integers(topics, size=250 * topics)
    own = [60 + 40 * topic + chance.choice(40, 8, p=zipf) for topic in truth]
    return [
        " ".join(words[word] for word in (*mine, *chance.integers(len(words), size=2), *chance.integers(60, size=3)))
        for mine in own
    ], truth


@pytest.mark.parametrize("count", [3, 5, 8])
def test_planted_topics_and_their_number_are_recovered(count):
    from sklearn.metrics import adjusted_rand_score

    posts, truth = generated(count, seed=count)
    model = fit_topics(posts, FitSettings("auto"))
    assert len(model.topic_ids) == count
    assert adjusted_rand_score(truth, model.assign(posts)[0]) > 0.95


def test_the_order_of_the_posts_does_not_matter():
    posts = segmented(FOUR)
    assert (
        fit_topics(posts, FitSettings()).version
        == fit_topics(random.Random(0).sample(posts, len(posts)), FitSettings()).version
    )


def test_a_refit_keeps_ids_and_finds_a_planted_topic():
    posts, planted = segmented(FOUR), segmented(["shot"], 40)
    before = fit_topics(posts, FitSettings())
    assert fit_topics(posts + segmented(FOUR, 10, seed=1), FitSettings(), before).topic_ids == before.topic_ids
    after = fit_topics(posts + planted, FitSettings(), before)
    assert (before.assign(posts)[0] == after.assign(posts)[0]).mean() >= 0.95
    assert after.topic_ids == [1, 2, 3, 4, 5] and "疫苗" in after.keywords()[4]
    assert (after.assign(planted)[0] == 5).mean() > 0.7  # half of their words are those that all topics share


def test_topics_carry_on_begin_and_end():
    earlier = fit_topics(segmented(FOUR), FitSettings())
    later = fit_topics(segmented([*FOUR[1:], "online"], seed=1), FitSettings(), earlier, warm=False)
    (new,) = set(later.topic_ids) - successors(earlier, later).keys()
    assert new == 5 and "问诊" in later.keywords()[later.topic_ids.index(5)]


def test_the_compiled_e_step_is_gensims():
    model = fit_topics(posts := segmented(FOUR, 60), FitSettings())
    matrix = WordCounter(model.words).matrix(posts)
    lda = LdaModel(num_topics=4, id2word=dict(enumerate(model.words)), alpha=ALPHA, random_state=0, dtype=np.float64)
    lda.state.sstats[...] = model.counts
    lda.sync_state()
    theirs, _ = lda.inference([[(word, 1) for word in row.indices] for row in matrix])
    assert np.median(np.abs(infer(matrix, lda.expElogbeta, ALPHA)[0] - theirs).max(axis=1)) < 0.02


def test_what_gives_no_topic():
    assert fit_topics(["好 啊"] * 200, FitSettings()) is None
    assert fit_topics(segmented(FOUR, 60), FitSettings()).assign(["", "天气 晴朗"])[0].tolist() == [NO_TOPIC] * 2
    assert content_words(["挂号", "没有", "但是", "他们", "[心]", "微博视频", "2020", "好", "医院"], ["醫院"]) == [
        "挂号"
    ]
