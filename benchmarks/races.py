"""statdisc beside its peers."""

import warnings

import numpy as np
from joblib.externals.loky import get_reusable_executor

import statdisc as sd
from benchmarks.cases import gaussian, lasso, logit, measures, neighbors, prompt, svm, trees
from benchmarks.harness import STOPPED, Peer, Row, Skipped, Timed, best_of, peak_megabytes, verdict

AT_THE_PROMPT = [*prompt.CASES, *svm.CASES, *lasso.CASES]
LARGE = [case for family in (gaussian, logit, trees, neighbors, measures) for case in family.CASES]
CASES = {case.key: case for case in AT_THE_PROMPT + LARGE}
HEADER = ["Work", "Ours, s", "Peak MB", "Peer", "Its s", "Ratio", "Target", "Answers"]


def run(key: str) -> list[Row]:
    """A row for each peer of one case."""
    warnings.simplefilter("ignore", sd.StatdiscWarning)
    try:
        race = CASES[key].prepare()
    except Skipped:
        return [[CASES[key].work, *[""] * 6, "skipped: its data is not installed"]]
    race.ours()  # compiles, and loads what is imported late
    peak = peak_megabytes(race.ours)
    seconds, result = best_of(race.ours)
    ours, rows = Timed(seconds, race.answer(result)), []
    for peer in race.peers:
        lead = [CASES[key].work, _figure(seconds), f"{peak:.0f}"] if not rows else [""] * 3
        rows.append([*lead, peer.name, *_beside(ours, peer)])
    get_reusable_executor().shutdown()  # a peer's idle workers would hold this process up
    return rows


def _beside(ours: Timed, peer: Peer) -> Row:
    """The peer's time, the ratio, the target, and how well the answers agree."""
    try:
        theirs = peer.run()
    except (Skipped, ImportError):
        return ["", "", "", "skipped: not installed"]
    ratio, target = theirs.seconds / ours.seconds, ""
    if peer.target:
        goal = f"{peer.target:g}x" if peer.target >= 1 else f"within {1 / peer.target:g}x"
        target = verdict(goal, ratio >= peer.target)
    figures = [_figure(theirs.seconds), f"{ratio:.{1 if ratio >= 1 else 2}f}x"]
    if theirs.answer is STOPPED:
        return [*(f"over {figure}" for figure in figures), target, "the peer was stopped"]
    agrees, how = peer.agree(ours.answer, theirs.answer)
    return [*figures, target, how if agrees else f"DISAGREE: {how}"]


def _figure(seconds: float) -> str:
    return np.format_float_positional(seconds, precision=3, fractional=False, trim="-")
