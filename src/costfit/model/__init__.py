"""The fitted model: its file, its predictions and its explanations."""
