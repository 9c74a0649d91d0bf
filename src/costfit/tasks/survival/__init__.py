"""A time to an event, where follow-up is incomplete."""
