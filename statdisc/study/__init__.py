"""`measure_study`: how well the l^p measures of feature subsets predict classifiers' AUC."""
