"""Schedules the samples that a run lacks, and replays their stored calls."""
