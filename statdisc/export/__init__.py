"""Writing a fit out for use without Python: as equations, as a query and as a workbook."""
