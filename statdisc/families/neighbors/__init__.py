"""Exact nearest neighbours: the metric, the searches and the vote."""
