"""What to do for a row, and what that costs. A policy knows nothing of how a prediction was made."""
