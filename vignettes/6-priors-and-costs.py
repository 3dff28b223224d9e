# %% [markdown]
# # Priors and costs: credit scoring
#
# **Which applicants should a bank refuse, when one kind of mistake costs five times the other?**
#
# The German credit data describe 1,000 loans, of which 300 went bad. Most copies of these data
# have [wrong level names](../statdisc/datasets/SOURCES.md#the-german-credit-data), so we load the
# version with Grömping's corrections.

# %%
import statdisc as sd

credit = sd.datasets.load("south_german")

# %% [markdown]
# ## The logit
#
# Most of the variables are factors, so normal densities are a poor description. The multinomial
# logit models the posterior itself. For each class $r$ against a reference class,
#
# $$\log \frac{P(r \mid x)}{P(\text{reference} \mid x)} = x^\top \beta_r.$$
#
# With two classes it is logistic regression.

# %%
formula = "risk ~ checking + history + savings + duration + log(amount) + age"
logit = sd.multilogit(formula, credit, reference="good")
logit.anova()

# %% [markdown]
# Each line tests a whole term by its likelihood ratio. The checking account says most. Given the
# other terms, neither the amount nor the age adds much. The odds ratios compare each level with
# the first: no checking account, a history of delayed payments, and no known savings.

# %%
logit.odds_ratios()

# %%
logit.plot()

# %% [markdown]
# The effects run as a banker would expect. With 200 marks or more in the checking account, the odds
# of a bad loan are 0.18 times those of an applicant with no account. Having paid back all earlier
# credits at this bank multiplies the odds by 0.23, against a history of delays. Each further month
# of duration adds 4%. With the usual labels, the same coefficients would say that it is safest to
# have no account and a critical history. When a result is that surprising, check the code book.
#
# Costs are weighed by the probabilities, so the probabilities must be right. On held-out loans,
# they lie near the diagonal:

# %%
logit.plot("calibration", positive="bad")

# %% [markdown]
# ## Costs
#
# By default the rule picks the likelier class, which makes the fewest errors.

# %%
logit.confusion("cv").table

# %% [markdown]
# It accepts 178 of the 300 bad loans. The data's source puts that mistake at 5, and refusing a good
# customer at 1. The rule should then choose the decision $s$ of least expected cost,
# $\sum_r P(r \mid x)\, c(r, s)$: refuse as soon as $P(\text{bad} \mid x) > 1/6$.

# %%
careful = logit.update(costs={("bad", "good"): 5})
careful.confusion("cv").table

# %%
sd.compare({"careful": careful, "fewest errors": logit}, by="cost", costs={("bad", "good"): 5})

# %% [markdown]
# The error rate rises from 25% to 41%, and the rule is better for it. The cost per applicant falls
# from about (5 x 178 + 74) / 1000 = 0.96 to 0.58. Refusing everybody would cost 0.70.
#
# ## Priors
#
# A sample is often built with more bad loans than the bank meets. Suppose that 5% go bad, not 30%.
# The coefficients stay; each posterior is multiplied by prior over sample share, and scaled to sum
# to 1.

# %%
actual = careful.update(priors={"bad": 0.05, "good": 0.95})
actual.confusion("cv").table

# %%
print(actual.summary().as_text("Expected cost", "Error rates"))

# %% [markdown]
# Now few are refused. `rate` still counts errors in the sample, whereas `weighted_rate` and `cost`
# weigh each class by its prior, and are what the bank would see. The interval for the cost of 0.23
# holds the 0.25 of accepting everybody: where bad loans are this rare, these variables are worth
# little.
#
# Every method takes `priors` and `costs`, and `tune` and `compare` go by them.
