"""The l^p feature measures, which say how far some terms are from determining the class."""
