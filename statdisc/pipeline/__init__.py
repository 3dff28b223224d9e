"""The chain from a row to its decision, and the methods that add links to it."""
