"""Several classes: a calibrated risk of each, and the action that is cheapest."""
