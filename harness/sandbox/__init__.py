"""Runs generated Python code in isolation from the user's files, environment and network."""
