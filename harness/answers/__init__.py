"""Reads an answer out of a reply, in a canonical form that can be voted on (docs/answers.md)."""
