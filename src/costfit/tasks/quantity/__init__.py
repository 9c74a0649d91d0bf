"""A quantity: its mean, or the forecast that costs least."""
