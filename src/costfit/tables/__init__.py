"""Finding the table in a file or a frame, reading its cells, and writing results."""
