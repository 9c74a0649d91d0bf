"""The warning `underfit`: would a flexible model clearly beat this linear one?"""
