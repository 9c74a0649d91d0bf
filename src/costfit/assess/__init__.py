"""Scores and outcomes in; calibration, metrics, intervals and diagnoses out."""
