"""Discriminant analysis in the style of R.

>>> import statdisc as sd
>>> fit = sd.lda("species ~ bill_length_mm + bill_depth_mm", sd.datasets.load("penguins"))
>>> fit.classes
['Adelie', 'Chinstrap', 'Gentoo']

``fit.summary()`` prints the model's tables, and the apparent error beside an honest one.
"""

import lazy_loader

__version__ = "0.10.0"

# __init__.pyi lists the public names. Each is imported at its first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
