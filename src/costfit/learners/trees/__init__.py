"""Boosted trees: grown by LightGBM on our losses, then kept and scored as plain data."""
