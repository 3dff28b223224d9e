# Each target sets up the virtual environment that it needs, under .venv.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/main/bin
# Tests run in two processes; a BLAS that also took every core would slow both.
PYTEST = OPENBLAS_NUM_THREADS=1 $(1)/python -m pytest -q -n 2

# Prints each lower bound of the package and its build as a pin.
OLDEST = sed -n -e 's/^[[:space:]]*\([a-z-]*\)\(\[[a-z,]*\]\)\{0,1\}>=\([0-9.]*\)\(,<[0-9.]*\)\{0,1\}$$/\1==\3/p' \
	-e 's/^requires = \["setuptools>=\([0-9.]*\)".*/setuptools==\1/p' setup.cfg pyproject.toml
# With the programs in the first folder, builds the sdist and from it the wheel into the second, and
# checks them. An old SOURCES.txt would add files that MANIFEST.in has lost.
DIST = rm -rf $(2) statdisc.egg-info/SOURCES.txt && $(1)/pyproject-build -q -o $(2) $(3) . \
	&& $(1)/python tests/project/check_dist.py $(2)
SPHINX = rm -rf $(2) docs/api && $(1)/sphinx-build -q -W -c docs/site -d $(2)/.doctrees . $(2)

# Only what is imported gets compiled, which needs Python to keep its bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test test-slow test-all lint test-versions test-mixed test-install test-sdist \
	dist docs vignettes benchmarks levels accuracy

demo: $(VENV)/main/base
	$(BIN)/python -m statdisc

test: $(VENV)/main/test
	$(call PYTEST,$(BIN)) -m 'not slow and not slowest'

test-slow: $(VENV)/main/test
	$(call PYTEST,$(BIN)) -m 'slow and not slowest'

test-all: $(VENV)/main/test
	$(call PYTEST,$(BIN))

# Every family against the released results, the paths of large data, and some of R's references.
QUICK = project/test_released_results families/gaussian/test_rules families/logit/test_multilogit \
	assess/test_shortcuts assess/test_large_data families/test_large_data \
	families/trees/test_large_data moments/test_large_data

quick: $(VENV)/main/test
	$(call PYTEST,$(BIN)) -k 'not 5000' $(QUICK:%=tests/%.py)

lint: $(VENV)/main/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests, the manual and the build on the oldest versions that are declared, and the tests on the
# newest. Needs Python 3.11 or 3.12.
test-versions:
	$(PYTHON) -m venv --clear $(VENV)/oldest
	$(OLDEST) > $(VENV)/oldest.txt
	echo 'pyparsing<3.2' >> $(VENV)/oldest.txt  # later ones warn inside the oldest matplotlib
	$(VENV)/oldest/bin/pip install -q -c $(VENV)/oldest.txt -e '.[test,docs]' build setuptools
	$(call DIST,$(VENV)/oldest/bin,$(VENV)/oldest/dist,--no-isolation)
	$(call SPHINX,$(VENV)/oldest/bin,$(VENV)/oldest/docs)
	$(call PYTEST,$(VENV)/oldest/bin)
	$(PYTHON) -m venv --clear $(VENV)/newest
	$(VENV)/newest/bin/pip install -q -e '.[test]'
	$(call PYTEST,$(VENV)/newest/bin)

# The tests that lean most on other libraries, with the oldest of those beside the newest numpy,
# pandas and scipy. The old ones may use what the new ones deprecate. Needs Python 3.11 or 3.12.
MIXED = base/test_threads base/test_jobs streams/test_engines formula/test_formula \
	families/logit/result/test_wald report/test_office results/test_summary plots/test_decisions \
	plots/test_plots fits/test_scikit_learn

test-mixed:
	$(PYTHON) -m venv --clear $(VENV)/mixed
	$(OLDEST) | grep -v -E '^(numba|numpy|pandas|scipy)=' > $(VENV)/mixed.txt
	$(VENV)/mixed/bin/pip install -q -c $(VENV)/mixed.txt -e '.[test]'
	$(call PYTEST,$(VENV)/mixed/bin) -m 'not slowest' -W ignore::DeprecationWarning $(MIXED:%=tests/%.py)

# The last commit, away from the checkout: the tour and the messages without extras, from a wheel and
# from a git URL. Then with the engines but no pyarrow, and at last with the extras.
test-install:
	$(PYTHON) -m venv --clear $(VENV)/installed
	set -e; bin=$$(cd $(VENV)/installed/bin && pwd); away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	git clone -q . "$$away/source"; cd "$$away"; cp source/tests/project/check_extras.py .; \
	"$$bin/pip" wheel -q --no-deps ./source; "$$bin/pip" install -q ./*.whl; \
	"$$bin/python" -m statdisc > /dev/null; "$$bin/python" check_extras.py bare; \
	"$$bin/pip" install -q --force-reinstall --no-deps "git+file://$$away/source"; \
	"$$bin/python" -m statdisc > /dev/null; "$$bin/python" check_extras.py bare; \
	"$$bin/pip" install -q distributed duckdb polars; "$$bin/python" check_extras.py engines; \
	"$$bin/pip" install -q './source[dask,duckdb,excel,polars,pyarrow,word]'; \
	"$$bin/python" check_extras.py extras

# All tests from the unpacked sdist, without git's history and without outside data.
test-sdist: dist
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	tar -xzf dist/*.tar.gz -C "$$away" --strip-components 1; \
	$(MAKE) -C "$$away" test-all VENV=.venv STATDISC_DATA=

# The sdist and the wheel, in dist. It fails if they lack a file or a licence, or hold a stray file.
dist: $(VENV)/main/dev
	$(call DIST,$(BIN),dist)

# The manual as a site, in build/docs. Any warning, such as a dead link, fails it.
docs: $(VENV)/main/docs
	$(call SPHINX,$(BIN),build/docs)
	@echo "Open build/docs/index.html in a browser."

vignettes: $(VENV)/main/test
	$(BIN)/python vignettes/build.py

benchmarks: $(VENV)/main/benchmarks
	$(BIN)/python -m benchmarks

levels: $(VENV)/main/base
	$(BIN)/python -m benchmarks.coverage --out docs/simulations.md

accuracy: $(VENV)/main/base
	$(BIN)/pip download -q --no-deps -d $(VENV)/islp ISLP==0.6.0
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.accuracy $(VENV)/islp/*.whl

$(VENV)/main/base: setup.cfg
	$(PYTHON) -m venv $(VENV)/main
	$(BIN)/pip install -q --no-compile -e .
	touch $@

$(VENV)/main/%: $(VENV)/main/base
	$(BIN)/pip install -q --no-compile -e '.[$*]'
	touch $@
