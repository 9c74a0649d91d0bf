"""The pages of `check` and `update`."""
