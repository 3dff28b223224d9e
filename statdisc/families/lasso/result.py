"""The result of `statdisc.lasso`."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from statdisc.base.checks import check_integer
from statdisc.base.errors import StatdiscError, count
from statdisc.families.lasso.lasso import Lasso, LassoRule
from statdisc.families.lasso.plots import plot_path
from statdisc.fits.fit import Fit
from statdisc.plots.searches import plot_inner_choice
from statdisc.plots.style import Axes
from statdisc.report.content import Facts, Section, Table
from statdisc.report.names import Phrase
from statdisc.results.summary import decision_note, priors_note

#: Steps of the path that a summary prints, besides the chosen one.
_STEPS = 10
_CHOICES = {
    "auto": "the least",
    "1se": "the largest penalty within one standard error of the least",
}


class LassoFit(Fit[LassoRule]):
    """A sparse multinomial logit with its path of penalties, as `lasso` returns."""

    _method: Lasso

    @property
    def penalty(self) -> float:
        """The penalty in use, as given or as chosen."""
        return float(self._rule.path.penalties[self._rule.path.chosen])

    @property
    def selected(self) -> list[str]:
        """The terms that have a column in the rule, in the formula's order."""
        return list(dict.fromkeys(column.term.name for column in self._columns))

    @property
    def params(self) -> pd.DataFrame:
        """The coefficients in the data's units, with terms in rows and classes in columns.

        Each row sums to 0, and a column of the data that was not selected has a row of zeros. The
        difference between two classes' coefficients is the slope of their log odds. The
        coefficients are shrunk toward 0, and have no standard errors.
        """
        rule = self._rule
        values = np.zeros((1 + len(rule.names), len(self._labels)))
        values[rule.selected + 1] = rule.slopes / rule.unit[:, None]
        values[0] = rule.intercepts - rule.centre @ values[rule.selected + 1]
        return pd.DataFrame(values, pd.Index(["Intercept", *rule.names], name="term"), self._labels)

    @property
    def path(self) -> pd.DataFrame:
        """The regularisation path, with a row for each ``penalty`` that was fitted.

        The table has the number of ``columns`` selected, the share of the null deviance
        ``explained``, and whether the row was ``chosen``. If you gave the penalty, the path ends
        there. Otherwise it ends once the loss has clearly risen, and the table also has the
        held-out ``log_loss`` with its ``se``.
        """
        path = self._rule.path
        table = pd.DataFrame({"penalty": path.penalties, "columns": (path.sizes > 0).sum(axis=1)})
        table["explained"] = path.explained
        if isinstance(self._method.penalty, str):
            table["log_loss"], table["se"] = path.losses, path.errors
        return table.assign(chosen=table.index == path.chosen).rename_axis("step")

    def _facts(self) -> Facts:
        rule, method = self._rule, self._method
        how = f" ({method.penalty})" if isinstance(method.penalty, str) else ""
        return [
            ("Penalty", f"{self.penalty:.4g}{how}"),
            ("L1 ratio", f"{method.l1_ratio:g}"),
            ("Selected among", count(len(rule.names), "column")),
            ("Deviance explained", f"{rule.path.explained[rule.path.chosen]:.4f}"),
        ]

    def _sections(self) -> list[Section]:
        return [self._path_table(), *self._shown()]

    def _shown(self) -> list[Section]:
        rule = self._rule
        order = np.argsort(-np.linalg.norm(rule.slopes, axis=1), kind="stable")
        params = self.params.iloc[np.r_[0, rule.selected[order] + 1]]
        notes = [
            "The selected columns, strongest first. The coefficients are shrunk and have no "
            "tests; stability() shows how surely each term was selected.",
            priors_note(self._origin),
            decision_note(self._origin),
        ]
        note, printed = " ".join(filter(None, notes)), None
        if len(self._labels) == 2:  # the two columns differ only in sign
            printed = (params.iloc[:, 1] - params.iloc[:, 0]).to_frame("coef")
            note = Phrase.of("The log odds of {} against {}.", *self._labels[::-1]).then(note)
        return [Table("Coefficients", params, {}, note, most=31, printed=printed, where=".params")]

    def _path_table(self) -> Table:
        path, note = self.path, "Some steps of .path; * marks the penalty given."
        if choice := _CHOICES.get(str(self._method.penalty)):
            note = f"Some steps of .path; * marks {choice} inner log loss, which is optimistic."
        steps = np.linspace(0, len(path) - 1, _STEPS).round().astype(int)
        path = path.iloc[np.union1d(steps, self._rule.path.chosen)]
        path = path.assign(chosen=path["chosen"].map({True: "*", False: ""}))
        formats = {"penalty": ".4g"} | dict.fromkeys(["explained", "log_loss", "se"], ".4f")
        return Table("Path", path, formats, note)

    def _plots(self) -> dict[str, Callable[..., Axes]]:
        chosen = isinstance(self._method.penalty, str)
        return {"path": self._plot_path} | ({"penalty": self._plot_penalty} if chosen else {})

    def _plot_path(self, ax: Axes | None, most: int = 10) -> Axes:
        check_integer("most", most, 0)
        path = self._rule.path
        if not (shown := path.penalties > 0).any():
            raise StatdiscError("There is no path to draw.")
        names = [self._rule.names[j] for j in path.entered]
        sizes = pd.DataFrame(path.sizes[shown], path.penalties[shown], names)
        return plot_path(ax, sizes, min(path.chosen, len(sizes) - 1), most)

    def _plot_penalty(self, ax: Axes | None) -> Axes:
        ax = plot_inner_choice(ax, self.path, "penalty", "log_loss")
        ax.set_xscale("log")
        ax.invert_xaxis()
        return ax
