"""The default method for smooth losses: `proximal` has the loop, and `fits` all that it asks of a loss."""
