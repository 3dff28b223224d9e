"""A trial of two arms, with several visits of each subject."""

import numpy as np
import pandas as pd


def visits(subjects=24, each=5, seed=0):
    """Subjects of two arms, sorted by arm, whose measurements say nothing about it."""
    subject = np.repeat(np.arange(subjects), each)
    x = np.random.default_rng(seed).normal(size=(len(subject), 2))
    arm = np.where(subject < subjects // 2, "drug", "placebo")
    return pd.DataFrame({"arm": arm, "subject": subject, "x1": x[:, 0], "x2": x[:, 1]})
