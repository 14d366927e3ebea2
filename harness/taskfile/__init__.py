"""Task files: tasks defined by a YAML file and a table, without code."""
