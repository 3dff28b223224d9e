"""statdisc beside its peers."""

from joblib.externals.loky import get_reusable_executor

from benchmarks.cases import gaussian, logit, measures, neighbors, trees
from benchmarks.harness import Row, Skipped, best_of, peak_megabytes, verdict

CASES = {
    case.key: case
    for family in (gaussian, logit, trees, neighbors, measures)
    for case in family.CASES
}
HEADER = ["Work", "Ours, s", "Peak MB", "Peer", "Its s", "Ratio", "Target", "Answers"]


def run(key: str) -> list[Row]:
    """A row for each peer of one case."""
    race = CASES[key].prepare()
    race.ours()  # compiles, and loads what is imported late
    peak = peak_megabytes(race.ours)
    seconds, result = best_of(race.ours)
    answer, rows = race.answer(result), []
    for peer in race.peers:
        ours = [CASES[key].work, f"{seconds:.3f}", f"{peak:.0f}"] if not rows else [""] * 3
        try:
            theirs = peer.run()
        except (Skipped, ImportError):
            rows.append([*ours, peer.name, "", "", "", "skipped: not installed"])
            continue
        agrees, how = peer.agree(answer, theirs.answer)
        ratio = theirs.seconds / seconds
        target = verdict(f"{peer.target:g}x", ratio >= peer.target) if peer.target else ""
        figures = [f"{theirs.seconds:.2f}", f"{ratio:.1f}x", target]
        rows.append([*ours, peer.name, *figures, how if agrees else f"DISAGREE: {how}"])
    get_reusable_executor().shutdown()  # a peer's idle workers would hold this process up
    return rows
