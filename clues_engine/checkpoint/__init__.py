"""Lending calendars, and which jobs to save before a deadline. Pure, like `power`."""
