"""Figures, each a pure function of a run file."""
