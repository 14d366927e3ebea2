"""The built-in backends, installed as `harness.backends`."""
