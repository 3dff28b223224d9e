"""The study of how closely the l^p measures go with classifiers' accuracy."""
