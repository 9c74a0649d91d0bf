from costfit.assess.calibration import rising_steps  # noqa: F401
