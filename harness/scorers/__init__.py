"""Scoring methods other than comparing a vote with the gold answer."""
