"""Infer the keys of a task file from a data file, for `harness init`."""
