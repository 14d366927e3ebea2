"""An example plug-in for the harness."""
