"""Any of our methods as a scikit-learn estimator. Importing this loads scikit-learn."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics import confusion_matrix
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from statdisc.base.checks import check_by_class, with_short_help
from statdisc.base.errors import AllRowsNeeded, StatdiscError, listing, quote, silently
from statdisc.base.types import Costs, Floats, Groups, Priors, Weights
from statdisc.calls.call import Call
from statdisc.calls.family import OtherMethod, as_method, family_of
from statdisc.calls.steps import with_steps
from statdisc.fits.fit import Fit, as_fit, fit_design, origin_of
from statdisc.formula.encoder import Encoded
from statdisc.frames.reading import lazy_engine, read_frame
from statdisc.learn.decision import Decision, log_proba, unsqueezed
from statdisc.learn.method import Method
from statdisc.origin.origin import Learned
from statdisc.results.importance import selects
from statdisc.store.document import as_if_loaded


@with_short_help
class Classifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A statdisc method as a scikit-learn classifier, for pipelines and grid searches.

    ``X`` is an array, whose columns are called ``x1, x2, ...``, or a data frame, which may hold
    factors. Missing values are refused unless the method can use them, or ``missing="impute"``.

    Parameters
    ----------
    method : fitting function, search or Method
        For example `lda`, `tree` or `stepwise`. It may also be any function that takes a formula
        and a data frame and returns a fit, such as one that tunes or calibrates.
    terms : str
        The right side of a formula. It can use only the columns of ``X``.
    priors, costs : optional
        As for `lda`. A sequence follows the order of ``classes_``, or for `ordinal` that of an
        ordered Categorical ``y``.
    **keywords
        The method's own keywords, such as ``k``; ``missing``; or ``prepare`` and those of its
        steps. A grid search can vary any of them, whether or not it is given here.

    Attributes
    ----------
    classes_ : ndarray
        The class labels, sorted.
    fit_ : Fit
        The statdisc fit, with its summary, tables and plots. Its summary has a held-out error only
        if you ask for one, since an earlier step of a pipeline may have seen its rows. In a pickle
        of the estimator it has no learning rows, like a fit from `load`.

    Examples
    --------
    >>> import statdisc as sd
    >>> from sklearn.model_selection import GridSearchCV
    >>> iris = sd.datasets.load("iris")
    >>> X, y = iris.drop(columns="species"), iris["species"]
    >>> search = GridSearchCV(sd.Classifier(sd.knn), {"k": [5, 100]}).fit(X, y)
    >>> search.best_estimator_
    Classifier(k=5, method=<function knn at ...>)
    >>> search.predict(X.iloc[[0, 149]]).tolist()
    ['setosa', 'virginica']
    """

    # Under metadata routing, the groups that a splitter gets reach `fit` too.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        method: Callable[..., Fit[Any]] | OtherMethod,
        terms: str = ".",
        *,
        priors: Priors = None,
        costs: Costs = None,
        **keywords: Any,
    ) -> None:
        self.method = method
        self.terms = terms
        self.priors = priors
        self.costs = costs
        self._keywords = keywords

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The estimator's arguments as a dict, including any keywords given for the method.

        Parameters
        ----------
        deep : bool
            Whether to include the parameters of nested estimators.
        """
        return super().get_params(deep) | self._keywords

    def set_params(self, **params: Any) -> Self:
        """Change arguments or the method's keywords, and return the estimator.

        Parameters
        ----------
        **params
            The new values. They are checked by `Classifier.fit`. If the method is a scikit-learn
            classifier, ``method__C`` sets its ``C``.
        """
        own, keywords = super().get_params(deep=False), dict(self._keywords)
        nests = hasattr(params.get("method", self.method), "set_params")
        for name in list(params):
            if nests and name.startswith("method__"):
                keywords.pop(name.removeprefix("method__"), None)  # which would override it
            elif name not in own:
                keywords[name] = params.pop(name)
        super().set_params(**params)
        self._keywords = keywords
        return self

    def fit(self, X: Any, y: Any, weights: Weights = None, groups: Groups = None) -> Self:
        """Fit the method, and return the estimator.

        Parameters
        ----------
        X : array or DataFrame
            The predictors.
        y : array
            The class labels.
        weights : str or array, optional
            Frequency weights, as for `lda`. They are not called ``sample_weight``, because boosting
            passes weights that sum to 1 under that name, and these would count as a sample of one
            case.
        groups : str or array, optional
            As for `lda`. Groups stay whole in the method's own folds, and in the error estimates of
            ``fit_``.
        """
        method = None if self._is_search else self._with_keywords()
        if not isinstance(self.terms, str) or "~" in self.terms.split("`")[0]:
            raise StatdiscError(
                f"terms must be the right side of a formula, such as 'x1 + x2', "
                f"not {quote(self.terms)}."
            )
        name, given = getattr(y, "name", None), getattr(y, "dtype", None)
        y = validate_data(self, y=y)
        check_classification_targets(y)
        frame = self._frame(X, learning=True)
        check_consistent_length(frame, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        response = name if isinstance(name, str) and name.isidentifier() else "y"
        while response in frame.columns:
            response += "_"
        frame[response] = pd.Categorical.from_codes(codes, self.classes_.tolist())
        if method and method.base.is_ordinal and getattr(given, "ordered", False):
            order = [label for label in given.categories if label in self.classes_]  # type: ignore[union-attr]
            frame[response] = frame[response].cat.reorder_categories(order, ordered=True)
        # Vectors go by position, like X and y.
        weights, groups = (
            v if v is None or isinstance(v, str) else np.asarray(v) for v in (weights, groups)
        )
        formula = f"{response} ~ {self.terms}"
        if method is None:
            fit = self._searched(formula, frame, weights=weights, groups=groups)
        else:
            common = self.priors, self.costs, weights, groups
            call = Call(family_of(self.method), method, formula, *common, missing=self._missing)
            design = call.design(frame, scope={})  # the caller's scope is scikit-learn's own
            if design.n_dropped:
                raise _incomplete(frame, design.encoder.keep(design.sample.columns).inputs)
            fit = fit_design(call, design)
        origin = origin_of(fit)
        # The names of X's columns, or of the design's if the terms make any that X lacks.
        names = origin.design.sample.names if isinstance(origin, Learned) else self._names
        self._offered = pd.Index(self._names if set(names) <= set(self._names) else names)
        no_rows = read_frame(frame.iloc[:0].copy())
        self._no_rows = no_rows.only(origin.pipeline.encoder.inputs).numbered().table
        if isinstance(origin, Learned):  # so that `update` and the searches keep the mark
            origin = replace(origin, call=replace(origin.call, in_sklearn=True))
        with silently():  # it has given its warnings
            self.fit_: Fit[Any] = as_fit(replace(origin, in_sklearn=True))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy; with priors or costs, 1 less the expected cost under them.

        So a grid search goes by the priors and costs unless it is given another ``scoring``.

        Parameters
        ----------
        X, y, sample_weight
            The rows, their classes, and any weights.
        """
        check_is_fitted(self, "fit_")
        origin = origin_of(self.fit_)
        if origin.pipeline.costs is None and not origin.pipeline.states_priors:
            return super().score(X, y, sample_weight)
        cases = confusion_matrix(
            y, self.predict(X), labels=self.classes_[self._present], sample_weight=sample_weight
        )
        if not np.isin(y, self.classes_[self._present]).all():
            raise StatdiscError("y has a class that the priors and costs do not cover.")
        return 1 - origin.priors_costs.risk("cost", cases)[0]

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "fit_" in state:
            state["fit_"] = as_fit(as_if_loaded(origin_of(self.fit_)))
        return state

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy keeps the learning rows."""
        copied: Any = type(self).__new__(type(self))
        vars(copied).update(deepcopy(vars(self), memo))
        return copied

    def predict(self, X: Any) -> np.ndarray:
        """The class of least expected cost for each row of ``X``."""
        rows = self._rows(X)
        return self.classes_[self._present[origin_of(self.fit_).pipeline.decide(rows)]]

    def predict_proba(self, X: Any) -> Floats:
        """The posterior probabilities for each row of ``X``, with columns in ``classes_`` order."""
        encoded = self._rows(X).X
        scores = origin_of(self.fit_).pipeline.score_prepared(encoded)
        proba = np.array(unsqueezed(scores.proba), order="C")
        # scikit-learn takes the first largest for the decision, so the winner of a tie gains a bit.
        winner = Decision()(scores._replace(decided=None))
        rows = np.flatnonzero(proba.argmax(axis=1) != winner)
        proba[rows, winner[rows]] = np.nextafter(proba[rows].max(axis=1), 1)
        whole = np.zeros((len(proba), len(self.classes_)))
        whole[:, self._present] = proba
        return whole

    @available_if(lambda self: self._has("has_discriminants"))
    @with_short_help
    def decision_function(self, X: Any) -> Floats:
        """A score for each row of ``X`` and each class, which is largest for the decision.

        These are the log posteriors, up to a constant in each row. With costs they are minus the
        logs of the decisions' expected costs, and a cut-off shifts the score of its class. For two
        classes the result is one column, the second score less the first. This method exists for
        `lda`, `qda`, `rda`, `fisher`, `multilogit`, `lasso`, `plsda` and `svm`.
        """
        check_is_fitted(self, "fit_")
        pipeline, encoded = origin_of(self.fit_).pipeline, self._rows(X).X
        check_by_class(len(encoded), len(self.classes_))
        linear = None if pipeline.calibration else pipeline.rule.linear_scores()
        if linear is None:
            logs = log_proba(pipeline.score_prepared(encoded).proba)
            logs = np.nan_to_num(logs, neginf=min(logs.min(initial=0, where=logs > -np.inf), -708))
        else:
            logs = linear.of(encoded)
            logs -= logs.mean(axis=1, keepdims=True)
        scores = np.full((len(logs), len(self.classes_)), -np.inf)
        scores[:, self._present] = pipeline.decision.merits(logs)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def transform(self, X: Any) -> Floats:
        """The scores of the rows of ``X`` on the projections of `lda`, `fisher` or `plsda`."""
        encoded = self._rows(X).X
        return origin_of(self.fit_).pipeline.rule.projected(encoded)[:, : len(self._outputs)]

    def fit_transform(self, X: Any, y: Any = None, **arguments: Any) -> Floats:
        """Fit the method, and return the scores of the same rows on its projections.

        The classes look better separated in these scores than they will be in new rows.

        Parameters
        ----------
        X, y, **arguments
            As for `Classifier.fit`.
        """
        return self.fit(X, y, **arguments).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that `Classifier.transform` returns.

        Parameters
        ----------
        input_features : array of str, optional
            The names of the columns of ``X``. They are only checked against those seen in `fit`.
        """
        check_is_fitted(self, "fit_")
        if input_features is not None:  # scikit-learn's checks look for these words
            seen = getattr(self, "feature_names_in_", input_features)
            if list(input_features) != list(seen):
                raise StatdiscError("input_features is not equal to feature_names_in_.")
            if len(input_features) != self.n_features_in_:
                raise StatdiscError(
                    "input_features should have length equal to the number of features, "
                    f"{self.n_features_in_}, not {len(input_features)}."
                )
        return np.array(self._outputs, dtype=object)

    @property
    def coef_(self) -> Floats:
        """The slopes of a linear rule, with a row for each class, or one row for two classes.

        The columns are those of ``X``, or those of the design matrix if factors or ``terms`` make
        new columns. A column that the rule left out has zeros. A linear `svm` has a row for each
        pair of classes, and `ordinal` has a single row.
        """
        used = [column.name for column in origin_of(self.fit_).pipeline.inputs]
        coefficients = np.zeros((len(slopes := self._linear_form()[1]), len(self._offered)))
        coefficients[:, self._offered.get_indexer(used)] = slopes
        return coefficients

    @property
    def intercept_(self) -> Floats:
        """The intercepts of a linear rule, one for each row of `Classifier.coef_`.

        For `ordinal` there is one for each threshold, with the sign reversed. For two classes, it
        includes the shift that costs or a cut-off give `Classifier.decision_function`.
        """
        intercepts, pipeline = self._linear_form()[0], origin_of(self.fit_).pipeline
        if len(pipeline.priors) > 2 or pipeline.rule.linear_scores() is None:
            return intercepts
        return intercepts + np.diff(pipeline.decision.merits(np.zeros((1, 2))))[0]

    @property
    def feature_importances_(self) -> Floats:
        """For `tree` and `c45`, each column's share of the importance.

        The columns are those of ``X``, or those of the design matrix if ``terms`` make new columns.
        """
        # This comes first, so that a method with no importance is not pointed to one.
        by_name = self.fit_.importance  # type: ignore[attr-defined]
        if origin_of(self.fit_).pipeline.transforms:
            raise AttributeError("After a step, see fit_.importance for the step's columns.")
        importance = by_name.reindex(self._offered, fill_value=0.0).to_numpy()
        return importance / (importance.sum() or 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        takes_gaps = not self._is_search and as_method(self.method).base.takes_missing
        tags.input_tags.allow_nan = takes_gaps or self._missing == "impute"
        tags.classifier_tags.poor_score = not self._is_search and self._has("is_ordinal")
        return tags

    @property
    def _missing(self) -> Any:
        return self._keywords.get("missing", "auto")

    @property
    def _is_search(self) -> bool:
        """Whether `method` is a function that has to be called to see what it fits."""
        return (
            callable(self.method)
            and not isinstance(self.method, type)
            and not family_of(self.method)
        )

    def _has(self, trait: str) -> bool:
        """Whether the method or its fit has a trait. A search may, until it has run."""
        if hasattr(self, "fit_"):
            method, result = origin_of(self.fit_).pipeline.method, type(self.fit_)
        elif self._is_search:
            return True
        else:
            family = family_of(self.method)
            method, result = as_method(self.method), family.result if family else Fit
        return bool(getattr(method, trait, False)) or hasattr(result, trait)

    def _with_keywords(self) -> Method:
        settings = {name: value for name, value in self._keywords.items() if name != "missing"}
        if (prepare := settings.pop("prepare", None)) is None:
            return as_method(self.method, **settings)
        return with_steps(as_method(self.method), prepare).with_settings(**settings)

    def _searched(self, formula: str, frame: pd.DataFrame, **vectors: Any) -> Fit[Any]:
        given = {"priors": self.priors, "costs": self.costs, **vectors}
        given = {name: value for name, value in given.items() if value is not None}
        search: Any = self.method
        if "fit" in list(inspect.signature(search).parameters)[:1]:
            raise StatdiscError(
                "This search starts from a fit, so wrap it in a function of the formula and the "
                "data, as in sd.Classifier(lambda f, d: sd.calibrate(sd.lda(f, d)))."
            )
        if not isinstance(fit := search(formula, frame, **given, **self._keywords), Fit):
            raise StatdiscError(f"method must return a fit of statdisc's, not {quote(fit)}.")
        if fit.n_dropped:
            raise _incomplete(frame, self._names)
        return fit

    def _linear_form(self) -> tuple[Floats, Floats]:
        pipeline = origin_of(self.fit_).pipeline
        if form := pipeline.rule.linear_form(len(pipeline.columns)):
            stage, intercepts, slopes = pipeline.pulled_back(form[0], form[1].T)
            if not stage:
                return intercepts, slopes.T
        raise AttributeError("Only a linear rule whose steps are linear too has coefficients.")

    @property
    def _outputs(self) -> list[str]:
        return list(self.fit_.transform(self._no_rows).columns)  # type: ignore[attr-defined]

    @property
    def _present(self) -> np.ndarray:
        """The places in `classes_` of the fit's classes; weights of 0 can remove one."""
        return pd.Index(self.classes_.tolist()).get_indexer(self.fit_.classes)

    def _rows(self, X: Any) -> Encoded:
        check_is_fitted(self, "fit_")
        frame, origin = self._frame(X, learning=False), origin_of(self.fit_)
        pipeline = origin.pipeline
        # After a selection, a gap is refused in any column, whichever ones this fit happens to use.
        if selects(origin) and not pipeline.answers_all and frame.isna().any(axis=None):
            raise _incomplete(frame, self._names)
        encoded = pipeline.encode(frame)
        if not encoded.scorable.all():
            raise _incomplete(frame, pipeline.encoder.inputs)
        return encoded

    def _frame(self, X: Any, *, learning: bool) -> pd.DataFrame:
        """`X` after scikit-learn's checks, with its columns named as they were in `fit`."""
        if lazy_engine(X):
            raise AllRowsNeeded("A Classifier", "The fitting functions, and their fits, do not.")
        if hasattr(X, "columns"):
            validate_data(self, X, reset=learning, skip_check_array=True)
            frame = read_frame(X).table
            names = [str(label) for label in frame.columns]
        else:
            checks = {"ensure_all_finite": "allow-nan", "ensure_min_samples": 1 + learning}
            frame = pd.DataFrame(validate_data(self, X, reset=learning, dtype=float, **checks))
            names = [f"x{j + 1}" for j in range(frame.shape[1])]
        if learning:
            self._names = names
        return frame.set_axis(self._names, axis=1)


# scikit-learn wraps these for set_output as the class is made, so they are hidden afterwards.
for _name in ("transform", "fit_transform", "get_feature_names_out"):
    _hidden = available_if(lambda self: self._has("transform"))(getattr(Classifier, _name))
    setattr(Classifier, _name, _hidden)


def _incomplete(frame: pd.DataFrame, inputs: list[str]) -> StatdiscError:
    gaps = [name for name in inputs if frame[name].isna().any()]
    where = listing(gaps) or "a term or weight"
    return StatdiscError(
        f"This method needs complete rows, but there is NaN in {where}. "
        "Drop those rows, pass missing='impute', or use sd.tree, sd.c45 or sd.naive_bayes."
    )
