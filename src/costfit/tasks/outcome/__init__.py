"""A yes-or-no outcome: calibrated risks, and a flag where acting pays."""
