"""A model as one SELECT. It is imported only on demand, since sqlglot is slow to load."""
