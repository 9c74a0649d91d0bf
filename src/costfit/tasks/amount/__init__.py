"""A count or an amount: its mean, as an exposure times a rate that is never negative."""
