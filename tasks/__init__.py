"""The built-in tasks, installed as `harness.tasks`."""
