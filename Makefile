# Each target sets up the virtual environment that it needs, under .venv.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/main/bin
# Tests run in two processes; a BLAS that also took every core would slow both.
PYTEST = OPENBLAS_NUM_THREADS=1 $(1)/python -m pytest -q -n 2

# Only what is imported gets compiled, which needs Python to keep its bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test test-all lint test-versions test-install docs vignettes benchmarks levels accuracy

demo: $(VENV)/main/base
	$(BIN)/python -m statdisc

test: $(VENV)/main/test
	$(call PYTEST,$(BIN)) -m 'not slow'

test-all: $(VENV)/main/test
	$(call PYTEST,$(BIN))

# Every family against the released results, the paths of large data, and some of R's references.
QUICK = compatibility gaussian large_data logit shortcuts

quick: $(VENV)/main/test
	$(call PYTEST,$(BIN)) -k 'not 5000' $(QUICK:%=tests/test_%.py)

lint: $(VENV)/main/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests on the oldest versions that setup.cfg declares, and on the newest. Needs Python 3.11 or 3.12.
test-versions:
	$(PYTHON) -m venv --clear $(VENV)/oldest
	sed -n 's/^ *\([a-z-]*\)\(\[[a-z,]*\]\)\{0,1\}>=\([0-9.]*\)\(,<[0-9.]*\)\{0,1\}$$/\1==\3/p' setup.cfg > $(VENV)/oldest.txt
	echo 'pyparsing<3.2' >> $(VENV)/oldest.txt  # later ones warn inside the oldest matplotlib
	$(VENV)/oldest/bin/pip install -q -c $(VENV)/oldest.txt -e '.[test]'
	$(call PYTEST,$(VENV)/oldest/bin)
	$(PYTHON) -m venv --clear $(VENV)/newest
	$(VENV)/newest/bin/pip install -q -e '.[test]'
	$(call PYTEST,$(VENV)/newest/bin)

# The demo, away from the checkout: from a wheel, and then from a git URL.
test-install:
	$(PYTHON) -m venv --clear $(VENV)/installed
	set -e; bin=$$(cd $(VENV)/installed/bin && pwd); away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	git clone -q . "$$away/source"; cd "$$away"; \
	"$$bin/pip" wheel -q --no-deps ./source; "$$bin/pip" install -q ./*.whl; \
	"$$bin/python" -m statdisc > /dev/null; \
	"$$bin/pip" install -q --force-reinstall --no-deps "git+file://$$away/source"; \
	"$$bin/python" -m statdisc > /dev/null

# The manual as a site, in build/docs. Any warning, such as a dead link, fails it.
docs: $(VENV)/main/docs
	rm -rf build/docs docs/api
	$(BIN)/sphinx-build -q -W -c docs/site -d build/docs/.doctrees . build/docs
	@echo "Open build/docs/index.html in a browser."

vignettes: $(VENV)/main/test
	$(BIN)/python vignettes/build.py

benchmarks: $(VENV)/main/benchmarks
	$(BIN)/python -m benchmarks

levels: $(VENV)/main/base
	$(BIN)/python -m benchmarks.coverage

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
