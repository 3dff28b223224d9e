# %% [markdown]
# # A first analysis: the Palmer penguins
#
# **Can four measurements of a penguin tell its species, and how often would they be wrong?**
#
# The data are 344 penguins of three species, measured by Kristen Gorman at Palmer Station.

# %%
import statdisc as sd

penguins = sd.datasets.load("penguins")
penguins.head()

# %% [markdown]
# ## The rule
#
# The Bayes rule assigns $x$ to the class $r$ with the largest $p(r) f(x \mid r)$, prior times
# density. No rule errs less, but neither factor is known. Linear discriminant analysis estimates
# the priors by the class shares, and takes the densities to be normal with one covariance $S$:
#
# $$P(r \mid x) \propto p(r) \exp\left(-\tfrac12 (x - \bar x_r)^\top S^{-1} (x - \bar x_r)\right).$$

# %%
formula = "species ~ bill_length_mm + bill_depth_mm + flipper_length_mm + body_mass_g"
linear = sd.lda(formula, penguins)
linear.summary()

# %% [markdown]
# Two birds were never measured, and are dropped. Each measurement differs between the species,
# the flipper most. The first canonical function carries 87% of the separation and sets the
# Gentoo apart; the second, mostly bill length, parts Adelie from Chinstrap.
#
# The header answers the question. On its own learning rows the rule errs at
# 1.2%. That *apparent* error flatters it. Cross-validation predicts each bird from a rule that has
# not seen it, and gives 1.5%, with an interval from 0.6% to 3.7%.

# %%
linear.plot()

# %% [markdown]
# ## Do the assumptions hold?
#
# Box's M, in the summary, rejects equal covariances. Mardia's tests look at normality.

# %%
linear.normality().round(3)

# %% [markdown]
# Chinstrap and Gentoo are somewhat skewed, and Chinstrap has heavy tails. The assumptions are
# false, as they nearly always are. What matters is whether a rule without them does better.
# `qda` gives each class its own covariance. We also try adding the bird's sex, since males are
# larger in every species.

# %%
models = {"linear": linear, "quadratic": sd.qda(formula, penguins)}
sd.compare(models | {"with sex": linear.update(". ~ . + sex")})

# %% [markdown]
# All three were judged on the same birds and the same folds. No difference stands out from
# chance, so we keep the simplest rule.
#
# ## Which birds are hard?

# %%
cases = linear.cases().query("truth != held_out_decision")
cases[["truth", "held_out_decision", "held_out_posterior", "typicality"]].round(3)

# %% [markdown]
# Every error is between Adelie and Chinstrap. Bird 129 is also unlike the class that the full
# rule gives it: only 0.3% of Adelies are expected as far from their mean.
#
# ## A new bird, and a table for the paper

# %%
bird = {"bill_length_mm": 44, "bill_depth_mm": 18, "flipper_length_mm": 195, "body_mass_g": 3700}
linear.predict_proba(bird).round(3)

# %%
print(linear.summary().as_latex("Standardised canonical coefficients"))

# %% [markdown]
# `as_html`, `as_markdown` and `as_csv` work alike, and `.tables` has every table as a frame.
