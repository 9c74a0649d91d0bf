"""From a file or a frame to typed columns, their encoding, and folds."""
