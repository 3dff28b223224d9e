"""Learning a calibration or a cut-off from a new cohort, in place of resampling."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from statdisc.assess.estimates import Estimate, direct_estimate, no_information, truth_of
from statdisc.assess.how import as_scheme, is_test_data
from statdisc.assess.priors_costs import PriorsCosts
from statdisc.assess.runs import Resampler
from statdisc.assess.tally import Tally
from statdisc.base.errors import warn
from statdisc.base.jobs import Workers
from statdisc.frames.frame import pruned
from statdisc.learn.method import Method
from statdisc.learn.sample import Sample
from statdisc.origin.origin import Origin
from statdisc.origin.updated import Cohort, Finished, Updated
from statdisc.pipeline import wrappers
from statdisc.pipeline.calibration import Calibration
from statdisc.pipeline.marker import with_marker
from statdisc.pipeline.pipeline import Pipeline, refit_scores
from statdisc.pipeline.records import Cutoff, NewCohort
from statdisc.pipeline.wrappers import Wrapper, quiet


def held_out(search: Wrapper, how: Any, sample: Sample) -> tuple[Estimate, Tally]:
    """The predictions from which a search learns, and those of the rule for its own rows."""
    if isinstance(search.base, Finished):
        scores, priors_costs = refit_scores(search.method, sample, sample.X), PriorsCosts.of(sample)
        estimate = direct_estimate(truth_of(sample), scores, priors_costs, apparent=False)
        return replace(estimate, name="a new cohort"), estimate.tally
    resampler = Resampler.after_fitting(quiet(search.method), sample)
    workers = Workers(search.n_jobs, search.progress)
    return resampler.estimate(as_scheme(how), workers), resampler.apparent


def cohort_for(origin: Origin[Any], how: Any) -> Cohort | None:
    """The cohort that `how` is, or else that on which the rule was updated before."""
    if is_test_data(how):
        return Cohort.read(origin, how)
    as_scheme(how)
    return origin.cohort if isinstance(origin, Updated) else None


def without_links(origin: Origin[Any], *kinds: Any) -> tuple[Pipeline[Any], list[str]]:
    """The pipeline without its calibration or its cut-off, and the cautions that still hold.

    A file keeps its cautions as bare text, so those of a link are known by their words.
    """
    words = [{Calibration: "the calibrated", Cutoff: " cut-off "}[kind] for kind in kinds]
    kept = [text for text in origin.overview.cautions if not any(word in text for word in words)]
    return origin.pipeline.without(*kinds), kept


def updated(
    origin: Origin[Any], cohort: Cohort, wrap: Callable[[Method], Method], *, calibrates: bool
) -> Updated[Any]:
    """The rule with the links that `wrap` learns on a cohort, in place of any such that it had."""
    kinds = (Calibration, Cutoff) if calibrates else (Cutoff,)
    pipeline, cautions = without_links(origin, *kinds)
    test, sample = cohort.usable, cohort.sample
    own = pipeline.without(Calibration).score_prepared(test.X)
    method = wrappers.for_rows(wrap(Finished(pipeline.finished(own), sample.classes)), cohort)
    learned = Pipeline.learn(method, sample)
    record = NewCohort(sample.counts, test.log_loss(own), calibrates)
    earlier = [] if calibrates else [each for each in pipeline.cohorts if each.calibrated]
    records = (record, *learned.records, *earlier, *pipeline.without(NewCohort).records)
    pipeline = with_marker(replace(pipeline, records=records), cohort.frame, test.rows)
    scores, priors_costs = pipeline.score_prepared(test.X), PriorsCosts.of(pipeline)
    apparent = direct_estimate(truth_of(sample), scores, priors_costs, apparent=True)
    apparent = replace(apparent, index=pruned(cohort.frame.index[test.rows]), notes=cohort.notes)
    for caution in learned.warnings:
        warn(caution)
    overview = origin.overview._replace(cautions=[*cautions, *learned.warnings])
    return Updated(
        *(origin.family, pipeline, overview, origin.weights, origin.groups),
        statistics=origin.statistics,
        held_out=origin.before_saving(lambda: origin.held_out, "typicality"),
        profile=origin.before_saving(lambda: origin.profile, "typical values"),
        own=(apparent, no_information(apparent)),
        cohort=cohort,
        method=method,
    )
