"""Plumbing that knows nothing of models: files, threads, limits, progress, and numbers as text."""
