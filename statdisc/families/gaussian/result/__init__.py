"""The fits that the normal rules return, with their tables, tests and case lists."""
