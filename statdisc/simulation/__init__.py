"""Known distributions, against which estimated rules can be measured."""
