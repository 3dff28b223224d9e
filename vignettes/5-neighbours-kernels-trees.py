# %% [markdown]
# # Neighbours, kernels and trees
#
# **When the classes are far from normal, can a rule without a model do better?**
#
# On the sonar echoes a linear rule errs about a quarter of the time. The three rules here assume
# no distribution. Each has instead a setting that says how closely it follows the data.

# %%
import statdisc as sd

sonar = sd.datasets.load("sonar")

# %% [markdown]
# ## Nearest neighbours
#
# The $k$ cases nearest to $x$ vote, and a class's share of the votes estimates its posterior.
# Columns are scaled to unit variance first. On two measurements of the penguins we can see what
# $k$ does.

# %%
penguins = sd.datasets.load("penguins")
one = sd.knn("species ~ bill_length_mm + flipper_length_mm", penguins, k=1)
one.plot()

# %%
one.update(k=25).plot()

# %% [markdown]
# One neighbour draws an island around every stray bird, and has no apparent error. So $k$ must be
# chosen by resampling:

# %%
nearest = sd.tune(sd.knn("object ~ .", sonar), k=range(1, 22, 2))
nearest.plot()

# %% [markdown]
# Few neighbours are best, so each class is a patchwork and not one cloud.
#
# ## Kernel densities
#
# `kda` puts a small normal bump on each case, and sums those of a class into its density:
#
# $$\hat f(x \mid r) = \frac{1}{n_r} \sum_{i \in r} K_h(x - x_i).$$
#
# The Bayes rule then proceeds as usual. The bandwidth $h$, in standard deviations, plays the part
# of $k$.

# %%
kernel = sd.tune(sd.kda("object ~ .", sonar), bandwidth=[0.25, 0.5, 1, 1.5, 2])
kernel.tuning.round(3)

# %% [markdown]
# ## Trees
#
# A tree splits the rows on one variable at a time, so as to make the parts as pure as it can. It
# is grown large and then cut back: a split stays if it saves more than `cp` times the errors at
# the root.

# %%
tree = sd.tree("object ~ .", sonar, cp=0.001)
tree.plot()

# %%
tree.plot("cp")

# %% [markdown]
# The apparent error falls with every split, but the cross-validated error hardly moves after the
# first. The one-standard-error rule keeps the smallest tree that is about as good as the best:

# %%
pruned = tree.prune("1se")
pruned.rules()

# %% [markdown]
# ## Which is best?

# %%
models = {"knn": nearest, "kda": kernel, "tree": pruned, "lda": sd.lda("object ~ .", sonar)}
comparison = sd.compare(models, sd.CV(repeats=2))
comparison

# %%
comparison.plot()

# %% [markdown]
# Tuning and pruning were repeated in every fold, so these rates are a little higher than the least
# in the tuning tables. The neighbours err at 15% and the linear rule at 26%, a gap that just stands
# out from chance among six pairs on 208 cases. The neighbours' log loss is poor, because a
# unanimous vote claims certainty, and is sometimes wrong. The tree does no better than the linear
# rule, but it splits on only one band of the sixty.
