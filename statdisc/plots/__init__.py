"""Drawing the figures that several methods share, in one style."""
