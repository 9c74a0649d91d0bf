"""The method: tune, calibrate, decide, validate, and sum up.

Training and validation go through the `Task` interface. `audit`, `risk_interval` and `after_fit` also name
particular tasks, and most often the outcome.
"""
