# %% [markdown]
# # From raw spectra to a saved rule
#
# **Which oil was a mayonnaise made with?**
#
# There are 54 mayonnaises made with six oils. Each has three near-infrared spectra of 351
# wavelengths, so they are `groups`. The standard normal variate removes each spectrum's own offset
# and gain, and principal components leave few enough columns for `lda`.

# %%
import statdisc as sd

spectra = sd.datasets.load("mayonnaise")
fit = sd.lda("oil ~ .", spectra, groups="sample", prepare=[sd.prep.snv(), sd.prep.pca()])
fit.errors("apparent", "cv")

# %% [markdown]
# The rule chose its number of components by an inner cross-validation. Each of the ten folds
# learned the components and chose their number again, so the error is that for a new mayonnaise.
# In the plot, each spectrum is placed by the fold that did not see it.

# %%
fit.plot("scores", loadings=False)

# %% [markdown]
# The coefficients go back through the components to the wavelengths. These weigh most in the first
# canonical function.

# %%
fit.canonical.original["LD1"].drop("Constant").abs().nlargest(5).round(1)

# %% [markdown]
# ## Handing it over
#
# The file holds both steps, so it takes spectra as the instrument gives them. Here they come from
# a brighter lamp and with an offset, and every decision stays as it was.

# %%
fit.save("oils.json")
brighter = 1.2 * spectra.filter(like="nm") + 0.1
sd.load("oils.json").predict(brighter).equals(fit.predict(spectra))

# %% [markdown]
# `fit.as_sql("spectra")` and `fit.to_excel("oils.xlsx")` hold the steps too. [Preparing the
# columns](../docs/preparing.md) has the other steps, such as derivatives.
