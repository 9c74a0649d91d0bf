"""Charts of a summary, drawn on matplotlib axes. They compute no statistic of their own."""
