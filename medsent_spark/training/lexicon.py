"""Merges published word lists and the user's words into one lexicon."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from medsent_spark.errors import MedsentError
from medsent_spark.sentiment.lexicon import NEGATIONS
from medsent_spark.text.encoding import read_word_list
from medsent_spark.text.fold import fold
from medsent_spark.text.tagging import ADJECTIVE, tag
from medsent_spark.training.examples import Examples
from medsent_spark.training.job import Job, Learned
from medsent_spark.training.plan import LexiconPlan

# HowNet's six grades of degree, by the English name in each heading.
_GRADES = {"extreme": 2.0, "very": 1.5, "more": 1.25, "-ish": 0.75, "insufficiently": 0.5, "over": 1.75}
_HEADING = re.compile(r"\t\s*\d+\S*$")  # HowNet ends each title and heading with a count


def learn(job: Job) -> Learned:
    worth = class_worth(job.train, "The lexicon scorer")
    vocabulary = {"polarity": merged_polarity(job.plan.lexicon), "degree": _degrees(job.plan.lexicon.degree)}
    # A text with no known word goes to the commoner side.
    return Learned({"tie_break": 0.01 if worth.mean() >= 0.5 else -0.01}, vocabulary, {})


def class_worth(examples: Examples, method: str) -> np.ndarray:
    """Each example's polarity, for the methods that know only better and worse."""
    polarity = examples.polarity or []
    if sorted(polarity) not in ([0, 1], [0, 0.5, 1]):
        raise MedsentError(
            f"{method} needs one negative and one positive class, and at most one neutral, "
            f"but the labels are {', '.join(examples.classes)}. Use --polarity, or another architecture."
        )
    return np.array(polarity)[examples.labels]


def merged_polarity(plan: LexiconPlan) -> dict[str, int]:
    """+1 or -1 for each word. A word listed on both sides is unclear, and dropped."""
    published = _sides(plan.positive, plan.negative)
    # HowNet lists 是, 要 and 到 for one rare sense each. A lone character is only clear as an adjective.
    characters = [word for word in published if len(word) == 1]
    for character, tagged in zip(characters, tag(characters, "zh"), strict=True):
        if tagged[0][1] != ADJECTIVE:
            del published[character]
    polarity = published | _sides(plan.user_positive, plan.user_negative)
    if not polarity:
        raise MedsentError("This method needs word lists such as NTUSD or HowNet. Give their folder as --wordlists.")
    return {word: polarity[word] for word in sorted(polarity.keys() - NEGATIONS)}


def _sides(positive_lists: Iterable[Path], negative_lists: Iterable[Path]) -> dict[str, int]:
    positive, negative = _words(positive_lists), _words(negative_lists)
    return dict.fromkeys(positive - negative, 1) | dict.fromkeys(negative - positive, -1)


def _words(paths: Iterable[Path]) -> set[str]:
    lines = [line for path in paths for line in read_word_list(path)]
    titles = {line for line in lines if _HEADING.search(line) and "词语" in line}
    return {word.strip() for word in fold([line.split("\t")[0] for line in lines if line not in titles])} - {""}


def _degrees(paths: Iterable[Path]) -> dict[str, float]:
    degrees = {}
    for path in paths:
        grade = _GRADES["very"]
        for line in read_word_list(path):
            if not _HEADING.search(line):
                degrees[fold([line])[0]] = grade
            elif name := re.search(r"\|([a-z-]+)", line):
                grade = _GRADES.get(name[1], grade)
    return degrees
