"""The method: tune, calibrate, decide, validate, and sum up."""
