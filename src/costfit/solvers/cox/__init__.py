"""Proportional hazards: the partial likelihood, on the passes and the Newton steps of the other losses."""
