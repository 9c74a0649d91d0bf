"""Charts of a summary. They compute no statistic of their own."""
