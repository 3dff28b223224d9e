"""The fits of `tree` and `c45`, and how a tree is printed and drawn."""
