"""What each column of a table means, and the rows that are ready to be modelled."""
