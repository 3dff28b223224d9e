"""Every function that a term can learn from a source gives what it gives in memory."""

import pytest
from pandas.testing import assert_frame_equal

import statdisc as sd
from statdisc.formula.levels import LEVEL_FIXERS
from statdisc.streams.terms import SUMMARIES, TRANSFORMS
from tests.support.sources import arrow, visits

#: Few rows, so that one more or less in a divisor shows.
DATA = visits(rows=60).dropna(ignore_index=True).assign(p=lambda d: 10 + 80 * (d["z"] % 1))
#: For each function, the arguments to try. Other summaries take just the column.
CALLS = {
    "quantile": ["z, 0.3", "z, probs=0.9, names=FALSE"],
    "std": ["z", "z, ddof=2"],
    "levels": ["f"],
    "scale": ["z", "z, center=FALSE", "z, center=1", "z, scale=FALSE", "z, 1, 2"],
    "center": ["z"],
    "standardize": ["z", "z, ddof=1", "z, center=False", "z, rescale=False"],
    "poly": ["z, 3", "z, 2, raw=TRUE"],
    "bs": ["z, df=5", "z, knots=2", "z, df=5, lower_bound=1, upper_bound=4"],
    "ns": ["z, df=3", "z, df=3, Boundary.knots=c(1, 4)"],
    "rcs": ["z, 4", "z, c(1, 2, 3)", "pmax(z, 1.5), 3", "round(4 * z), 3"],
    **dict.fromkeys(["cr", "cc"], ("z, df=3",)),
    "te": ["cr(z, df=3), cr(x2, df=3)"],
    "factor": ["fold, labels=c('p', 'q', 'r', 's')"],
    "ordered": ["fold"],
    **dict.fromkeys(["as.numeric", "as.integer", "as.vector"], ("f", "factor(2 * fold)")),
    "relevel": ["f, 2", "f, 'w'"],
    "cut": ["z, 3"],
    "logit": ["p"],
}
#: How a summary that is not one number enters a term.
USED = {"range": "I(z * {0}[1] + {0}[2])", "levels": "I(f == {0}[2])"}


def summary_terms(key):
    name = key.strip(".()") if isinstance(key, str) else key.__name__
    for arguments in CALLS.get(name, ["z"]):
        if not isinstance(key, str):
            call = f"np.{name}({arguments})"
        elif key.startswith("."):
            call = f"z.{name}({arguments.removeprefix('z').lstrip(', ')})"
        else:
            call = f"{name}({arguments})"
        if key == "quantile" or "probs" not in arguments:
            yield USED.get(name, "I(z * {0})").format(call)


def terms_of(name):
    return [f"{name}({arguments})" for arguments in CALLS[name]]


REFUSED = ["cr", "cc", "te"]
TERMS = [term for key in SUMMARIES for term in summary_terms(key)]
TERMS += [term for f in TRANSFORMS if f.__name__ not in REFUSED for term in terms_of(f.__name__)]
TERMS += [term for name in LEVEL_FIXERS for term in terms_of(name)]


@pytest.mark.filterwarnings("ignore::statdisc.StatdiscWarning")
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("term", TERMS)
def test_each_learner_agrees_with_memory(term, weights):
    term = f"C({term})" if term.startswith("as.vector") else term
    sources = DATA, arrow(DATA, [1, 25])
    whole, streamed = (sd.lda(f"y ~ {term}", data, weights=weights) for data in sources)
    assert_frame_equal(streamed.means, whole.means, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("term", [term for name in REFUSED for term in terms_of(name)])
def test_the_others_are_refused(term):
    with pytest.raises(sd.StatdiscError, match="needs all rows at once"):
        sd.lda(f"y ~ {term}", arrow(DATA))
