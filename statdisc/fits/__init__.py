"""What the user holds: a fit, fresh or loaded, or as a scikit-learn estimator."""
