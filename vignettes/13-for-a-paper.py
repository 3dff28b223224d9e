# %% [markdown]
# # A table and a figure for a paper
#
# **How does the risk of a relapse change with age and the tumour?**
#
# A tumour bank in Rotterdam followed women after surgery for breast cancer. We model a relapse or
# death within two years, and let age and the number of positive lymph nodes act along curves.

# %%
import statdisc as sd

women = sd.datasets.load("rotterdam")
fit = sd.multilogit("relapse ~ rcs(age, 4) + rcs(nodes, 3) + size + log1p(pgr)", women)
fit.anova(by="variable")

# %% [markdown]
# Each variable is tested in all its terms at once. Neither age nor the nodes act along a straight
# line.
#
# ## The table
#
# A curve has no single odds ratio, so its row compares two values. Those are the quartiles, unless
# `per` has others. `table.to_docx("table2.docx")` would write this for the journal.

# %%
labels = {
    "age": "Age, years",
    "nodes": "Positive nodes",
    "size": "Tumour size, mm",
    "pgr": "Progesterone receptors",
    "relapse": "Outcome",
    "yes": "relapse",
    "no": "none",
}
models = {"Size alone": fit.update(". ~ size"), "Adjusted": fit}
table = sd.coef_table(models, labels, per={"age": (50, 35), "nodes": (0, 3)})
table

# %% [markdown]
# Much of what a large tumour seemed to do goes with the other variables.
#
# ## The figure
#
# Each point of a curve is the mean risk of all the women, if they had that age and that size.

# %%
fit.plot("effects", x="age", by="size", labels=labels)

# %% [markdown]
# ## One woman
#
# The bounds say how well the study knows her risk. The shares say why it differs from that of a
# typical woman, in log odds.

# %%
woman = {"age": 34, "nodes": 6, "size": "21 to 50", "pgr": 10}
fit.predict_interval(woman)

# %%
fit.explain(woman)

# %% [markdown]
# [What a rule has learned](../docs/effects.md) says which methods have bounds and shares.
