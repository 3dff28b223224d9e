"""statdisc beside its peers."""

import warnings

import numpy as np
from joblib.externals.loky import get_reusable_executor

import statdisc as sd
from benchmarks.cases import (
    gaussian,
    lasso,
    logit,
    measures,
    neighbors,
    preparing,
    prompt,
    svm,
    trees,
)
from benchmarks.harness import Peer, Row, Skipped, Timed, agreement, best_of, peak_megabytes, ratio

AT_THE_PROMPT = [*prompt.CASES, *svm.CASES, *lasso.CASES, *preparing.CASES]
LARGE = [case for family in (gaussian, logit, trees, neighbors, measures) for case in family.CASES]
CASES = {case.key: case for case in AT_THE_PROMPT + LARGE}


def run(key: str) -> list[Row]:
    """A row for each peer of one case, or one row if it has none."""
    warnings.simplefilter("ignore", sd.StatdiscWarning)
    try:
        race = CASES[key].prepare()
    except Skipped:
        return [Row(CASES[key].work, "", answers="skipped: its data is not installed")]
    race.ours()  # compiles, and loads what is imported late
    peak = peak_megabytes(race.ours)
    seconds, result = best_of(race.ours)
    ours = Timed(seconds, race.answer(result))
    first, *rest = [_beside(ours, peer) for peer in race.peers] or [Row("", "")]
    get_reusable_executor().shutdown()  # a peer's idle workers would hold this process up
    return [
        first._replace(work=CASES[key].work, ours=f"{_figure(seconds)} s, {peak:.0f} MB"),
        *rest,
    ]


def _beside(ours: Timed, peer: Peer) -> Row:
    """A row with the peer, the ratio, and how well the answers agree."""
    try:
        theirs = peer.run()
    except (Skipped, ImportError):
        return Row("", "", peer.name, answers="skipped: not installed")
    answers = agreement(*peer.agree(ours.answer, theirs.answer))
    return Row("", "", peer.name, ratio(ours.seconds, theirs.seconds), answers)


def _figure(seconds: float) -> str:
    return np.format_float_positional(seconds, precision=3, fractional=False, trim="-")
