"""The textbook optimisers that a caller can choose and watch."""
