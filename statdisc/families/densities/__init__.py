"""The Bayes rule on estimated class densities: kernel estimates, and naive Bayes."""
