"""Means, variances and products of columns, by class or group, in forms that merge."""
