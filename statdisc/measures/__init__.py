"""The l^p feature measures and the binning they need."""
