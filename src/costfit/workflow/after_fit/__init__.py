"""Checking a saved model on new rows, and mending it."""
