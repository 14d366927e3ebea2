"""The result models that the API returns, and their display blocks."""
