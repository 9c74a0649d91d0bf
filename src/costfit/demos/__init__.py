"""Tables to try costfit on, without a download."""
