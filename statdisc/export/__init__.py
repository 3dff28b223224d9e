"""A rule for use without Python: as equations, as a query and as a workbook."""
