"""Products of two columns, which let the effect of one differ with the other."""
