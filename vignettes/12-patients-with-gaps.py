# %% [markdown]
# # From patients with gaps to a saved rule
#
# **Can signs and blood tests tell cirrhosis without a biopsy?**
#
# A biopsy staged 412 patients with a disease of the bile ducts, and stage 4 is cirrhosis. A quarter
# of the patients were not in the trial and had fewer tests. Dropping them would lose a quarter of
# the evidence, and leave such patients without an answer.

# %%
import statdisc as sd

patients = sd.datasets.load("pbc").eval("cirrhosis = stage == 4")
formula = "cirrhosis ~ age + hepato + spiders + albumin + log(copper) + platelet + protime"
fit = sd.multilogit(formula, patients, missing="impute")
fit.summary().tables["Missing values"].round(2)

# %% [markdown]
# The odds ratios are pooled over 30 imputations, so their intervals allow for the gaps.

# %%
fit.odds_ratios()

# %% [markdown]
# Each fold of the cross-validation learns the filling again, and fills a held-out patient from that
# patient's other values alone. So these figures hold for patients with such gaps.

# %%
fit.diagnostics().table.loc[["sensitivity", "specificity", "auc"]].round(2)

# %% [markdown]
# ## A new patient
#
# The saved rule fills gaps in the same way. `prepared` shows what it took the values to be.

# %%
fit.save("cirrhosis.json")
rule, new = sd.load("cirrhosis.json"), patients.loc[[0, 400]]
rule.prepared(new).join(rule.predict_proba(new)[True].rename("risk")).round(2)

# %% [markdown]
# The second patient has no record of the liver's size, the skin or the copper. Each missing sign
# counts with its chance. All this assumes that the recorded values and the class account for which
# values are missing. [Missing values](../docs/missing.md) says how the gaps are filled.
