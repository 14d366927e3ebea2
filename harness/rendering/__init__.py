"""Renders display blocks as terminal text or HTML, and formats numbers."""
