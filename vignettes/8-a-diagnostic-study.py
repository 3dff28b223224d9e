# %% [markdown]
# # A diagnostic study
#
# **Can three features of cell nuclei find 95% of malignant breast masses, and how can a clinic use
# the rule without Python? And does a rule from one country hold in another?**
#
# The first data are 569 fine-needle aspirates from Wisconsin, collected by Wolberg, Street and
# Mangasarian. scikit-learn carries a copy.

# %%
from sklearn.datasets import load_breast_cancer

import statdisc as sd

cells = load_breast_cancer(as_frame=True).frame.rename(columns=lambda c: c.removeprefix("mean "))
cells["diagnosis"] = cells["target"].map({0: "malignant", 1: "benign"})
fit = sd.multilogit("diagnosis ~ log(area) + texture + smoothness", cells)
fit.diagnostics("malignant").table.loc[["sensitivity", "specificity", "auc"]].round(3)

# %% [markdown]
# ## The cut-off
#
# Choosing the likelier class misses about one cancer in ten. `cutoff` lowers the threshold until
# it can expect to find 95% of new cancers. The report below chooses that threshold anew inside each
# fold, so no case helps to set the threshold by which it is judged. Its predictive values are for a
# clinic where a tenth of the masses are malignant.

# %%
test = sd.cutoff(fit, "malignant", sensitivity=0.95)
study = test.diagnostics(prevalence=0.1)
study

# %% [markdown]
# The threshold is 0.17. The interval for the sensitivity reaches down to 0.91, so 212 cancers
# cannot prove the target. In that clinic a negative result would be right 99 times in 100, and a
# positive one less than half of the time: the test can rule cancer out, and cannot confirm it.
#
# The marks on the ROC curves are the rules' operating points. Area alone is clearly worse.

# %%
ax = test.plot("roc", label="three features")
test.update(". ~ log(area)").plot("roc", ax, label="area alone")

# %%
test.plot("calibration")

# %% [markdown]
# The probabilities agree with the observed shares, as the calibration slope near 1 also says. They
# hold at this sample's prevalence of 37%.
#
# ## Handing it over
#
# The Word file has the report with its notes. The workbook is a calculator: a colleague types three
# measurements, and live formulas give the probabilities and the decision. The equations are the
# same rule for a paper's appendix.

# %%
study.to_docx("study.docx")
test.to_excel("calculator.xlsx")
print(test.equations(digits=6).code)

# %% [markdown]
# `test.as_sql("aspirates")` would give it as a query, and `test.save` as a file for Python. See
# [Making decisions](../docs/deciding.md) and [Handing a rule over](../docs/handing-over.md).
#
# ## A second cohort
#
# Cross-validation speaks only of new cases from the same source. So here is a rule for the relapse
# of breast cancer within two years, learned on 2,965 women from Rotterdam, and tested on 623 from
# a German trial. It uses the patient's age, the tumour's size and the number of positive nodes.

# %%
rotterdam, gbsg = sd.datasets.load("rotterdam"), sd.datasets.load("gbsg")
sd.multilogit("relapse ~ age + size + log1p(nodes)", rotterdam).save("rotterdam.json")
rule = sd.load("rotterdam.json")  # as the second centre would get it
validation = rule.diagnostics(how=gbsg, within="grade")
validation

# %%
rule.plot("subgroups", within="grade", how=gbsg, of="observed_expected")

# %% [markdown]
# The rule ranks the German patients moderately well, with an AUC of 0.68. But it expects too many
# relapses: only 86% of them happened. The subgroups show where. The rule knows nothing of the
# tumour's grade, and the women of grade 1, which Rotterdam's data lack, had about a quarter of the
# relapses that it foresaw. That is far beyond chance, while the AUCs differ no more than chance
# explains.
#
# Is the rule of any use? That depends on the risk at which a doctor would add a treatment.

# %%
rule.plot("benefit", how=gbsg)

# %% [markdown]
# Up to a risk of about 0.15, treating everybody does as well. From there to about 0.5 the rule does
# better than both treating all and treating none.
#
# ## Recalibrating
#
# The second centre can keep the rule's coefficients, and adapt its probabilities and its cut-off to
# its own patients. The figures below repeat both steps in each fold of the German cohort.

# %%
local = sd.cutoff(sd.calibrate(rule, gbsg), "yes", sensitivity=0.9, how=gbsg)
local.save("germany.json")
local.diagnostics().table.round(3)

# %%
ax = rule.plot("calibration", how=gbsg, label="from Rotterdam")
local.plot("calibration", ax, label="recalibrated")

# %% [markdown]
# Observed and expected now agree. The AUC stays where it was, because recalibrating does not change
# the order of the patients. Nor can it mend the gap between the grades, which takes a new rule with
# the grade as a term. To find 90% of the relapses, the cut-off must also flag three quarters of the
# other women. See [Validating a rule on a new cohort](../docs/new-cohort.md).
