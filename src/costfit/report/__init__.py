"""The report: pictures and sentences for numbers that were computed elsewhere."""
