"""Where training rows are kept: in this process's memory, or on a cluster."""
