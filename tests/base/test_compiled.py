"""Compiled loops, where the compiler or its cache is not available."""

from tests.support import run


def test_without_numbas_compiler_the_cause_is_named():
    script = """
import statdisc as sd
iris = sd.datasets.load("iris")
sd.lda("species ~ .", iris).summary()
sd.tree("species ~ .", iris)
"""
    last = run(script, NUMBA_DISABLE_JIT="1").stderr.splitlines()[-1]
    assert "StatdiscError" in last
    assert "NUMBA_DISABLE_JIT" in last


def test_compiled_code_runs_with_no_folder_for_its_cache():
    script = """
from numba.core import caching
def unwritable(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = unwritable
import numpy as np, statdisc as sd
from statdisc.families.trees.presort import presort
print(presort(sd.Sample.from_arrays(np.ones((2000, 5)), np.zeros(2000, int))).entries.shape[0])
"""
    done = run(script)
    assert done.stdout == "5\n"
    assert "compiling its inner loops, for this process" in done.stderr
