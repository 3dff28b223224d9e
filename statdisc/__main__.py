"""A short tour on the Palmer penguins, from a formula to a saved rule: ``python -m statdisc``."""

import contextlib
import io
import tempfile
import textwrap
from typing import Any, NamedTuple


class _Step(NamedTuple):
    """A remark, and the statements that are shown and run after it."""

    remark: str
    statements: list[str]
    most_lines: int | None = None


_TOUR = [
    _Step(
        "Can four measurements tell a penguin's species? A formula fits a rule.",
        [
            "import statdisc as sd",
            'penguins = sd.datasets.load("penguins").dropna()',
            'formula = "species ~ . - island - sex - year"',
            "fit = sd.lda(formula, penguins)",
        ],
    ),
    _Step(
        "The summary opens with the answer. The apparent error is counted on the rows that the "
        "rule was learned from, and the held-out error on rows that it has not seen.",
        ["fit.summary()"],
        most_lines=9,
    ),
    _Step(
        "You can print any of its tables, or export them to LaTeX, Word or Excel.",
        [
            'titles = "Group means", "Canonical functions", "Held-out confusion matrix"',
            "print(fit.summary().as_text(*titles))",
        ],
    ),
    _Step(
        "Other estimates of the error agree. Each has a 95% interval.",
        [
            'estimates = fit.errors("loo", "cv", ".632+").table',
            'estimates[["rate", "lower", "upper"]].head(3).round(3)',
        ],
    ),
    _Step(
        "Would another method do better? All are judged on the same folds.",
        [
            "quadratic, tree = sd.qda(formula, penguins), sd.tree(formula, penguins)",
            'sd.compare({"lda": fit, "qda": quadratic, "tree": tree})',
        ],
    ),
    _Step(
        "None does, so we keep the linear rule. The file holds the rule and its tables, without "
        "the data. This tour writes it to a temporary folder.",
        ['fit.save("penguins.json")', 'rule = sd.load("penguins.json")'],
    ),
    _Step(
        "The loaded rule classifies a new bird, and still knows its own error.",
        [
            'bird = {"bill_length_mm": 44, "bill_depth_mm": 18}',
            'bird |= {"flipper_length_mm": 195, "body_mass_g": 3700}',
            "rule.predict_proba(bird).round(3)",
            "rule.predict(bird).item()",
            "round(rule.error().rate, 4)",
        ],
    ),
    _Step("Next, try fit.plot() and help(sd.lda), or read the README.", []),
]


def main() -> None:
    """Print each step of the tour as it would look at a prompt."""
    scope: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for step in _TOUR:
            print(
                "\n" + textwrap.fill(step.remark, 80, initial_indent="# ", subsequent_indent="# ")
            )
            for statement in step.statements:
                print(f">>> {statement}", flush=True)
                lines = _output(statement, scope)
                shown = lines[: step.most_lines]
                if len(shown) < len(lines):
                    shown.append(f"[{len(lines) - len(shown)} more lines follow, with the tables.]")
                for line in shown:
                    print(line)


def _output(statement: str, scope: dict[str, Any]) -> list[str]:
    """The lines that a prompt would print for the statement."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(statement, "<tour>", "single"), scope)
    return printed.getvalue().splitlines()


if __name__ == "__main__":
    main()
