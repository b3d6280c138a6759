"""Batch variational LDA: gensim's model, on the compiled E-step."""

from typing import Any

import numpy as np
from gensim.models.ldamodel import LdaModel, LdaState
from scipy import sparse

from medsent_spark.topics.inference import infer
from medsent_spark.topics.model import ALPHA, ETA


class _Lda(LdaModel):
    def inference(self, chunk: sparse.csr_matrix, collect_sstats: bool = False) -> Any:
        return infer(chunk, self.expElogbeta, ALPHA)

    def print_topics(self, *_: Any, **__: Any) -> None:
        """gensim formats every topic at each step, for a log line that is then dropped."""


def improve(matrix: sparse.csr_matrix, counts: np.ndarray, passes: int) -> np.ndarray:
    """Run EM from `counts` (topics, words), and give the counts it ends on."""
    words = dict.fromkeys(range(matrix.shape[1]), "")
    lda = _Lda(num_topics=len(counts), id2word=words, alpha=ALPHA, eta=ETA, random_state=0, dtype=np.float64)
    lda.state.sstats[...], lda.state.numdocs = counts, matrix.shape[0]
    lda.sync_state()
    for _ in range(passes):
        expected = LdaState(lda.eta, counts.shape, np.float64)
        lda.do_estep(matrix, expected)
        lda.do_mstep(1.0, expected)
    return lda.state.sstats.astype(np.float32)
