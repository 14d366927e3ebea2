"""Measure how often a model is correct, what a correct answer costs, and whether runs differ.

`__init__.pyi` lists the public names. Each is imported on first use, to keep start-up short.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
