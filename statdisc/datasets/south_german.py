"""The German credit data with the labels of Grömping's (2019) South German Credit."""

import pandas as pd

#: For each factor, what each of its usual labels really stands for, in the order of her code table.
_MEANINGS: dict[str, dict[str, str] | dict[int, str]] = {
    "checking": {
        "overdrawn": "no account",
        "low": "overdrawn",
        "high": "under 200",
        "no account": "200 or more",
    },
    "history": {
        "no credits": "delayed",
        "all paid": "critical",
        "existing paid": "none or paid",
        "delayed": "paid so far",
        "critical": "all paid here",
    },
    "purpose": {
        "new car": "other",
        "used car": "new car",
        "furniture": "used car",
        "radio or tv": "furniture",
        "appliance": "radio or tv",
        "repairs": "appliance",
        "education": "repairs",
        "retraining": "vacation",
        "business": "retraining",
        "other": "business",
    },
    "savings": {
        "little": "none known",
        "moderate": "under 100",
        "high": "100 to 500",
        "very high": "500 to 1000",
        "unknown": "1000 or more",
    },
    "employment": {
        "unemployed": "unemployed",
        "short": "under 1",
        "medium": "1 to 4",
        "long": "4 to 7",
        "very long": "7 or more",
    },
    "installment_rate": {1: "35 or more", 2: "25 to 35", 3: "20 to 25", 4: "under 20"},
    "personal_status": {
        "male divorced": "male divorced",
        "female": "single male or non-single female",
        "male single": "male married",
        "male married": "female single",
    },
    "residence": {1: "under 1", 2: "1 to 4", 3: "4 to 7", 4: "7 or more"},
    "property": {
        "real estate": "none known",
        "life insurance": "car",
        "car": "life insurance",
        "unknown": "real estate",
    },
    "housing": {"rent": "free", "own": "rent", "free": "own"},
    "credits": {1: "1", 2: "2 or 3", 3: "4 or 5", 4: "6 or more"},
    "dependents": {2: "3 or more", 1: "up to 2"},
    "foreign_worker": {"no": "yes", "yes": "no"},
}
_ORDERED = {"employment", "installment_rate", "residence", "credits"}


def corrected(credit: pd.DataFrame) -> pd.DataFrame:
    """The same rows and columns, with each level named for what it means."""
    return credit.assign(
        **{
            column: pd.Categorical(
                credit[column].map(meanings), list(meanings.values()), ordered=column in _ORDERED
            )
            for column, meanings in _MEANINGS.items()
        }
    )
