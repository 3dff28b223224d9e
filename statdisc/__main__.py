"""A short tour on the Palmer penguins: ``python -m statdisc``."""

import warnings
from typing import Any

import statdisc as sd

_FORMULA = "species ~ bill_length_mm + bill_depth_mm + flipper_length_mm + body_mass_g"


def main() -> None:
    """Fit six methods, print their summaries, and compare them."""
    penguins = sd.datasets.load("penguins")
    print('>>> penguins = sd.datasets.load("penguins")')
    print(f">>> formula = {_FORMULA!r}")
    fits: dict[Any, sd.Fit[Any]] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sd.StatdiscWarning)  # each summary repeats them as notes
        for method in (sd.lda, sd.qda, sd.fisher, sd.multilogit, sd.knn, sd.tree):
            name = method.__name__
            print(f"\n>>> {name} = sd.{name}(formula, penguins)\n>>> {name}.summary()", flush=True)
            fits[name] = method(_FORMULA, penguins)
            print(fits[name].summary())
        print("\n>>> lda.errors()")
        print(fits["lda"].errors())
        print("\n>>> sd.compare({'lda': lda, 'qda': qda, ...})")
        print(sd.compare(fits))


if __name__ == "__main__":
    main()
