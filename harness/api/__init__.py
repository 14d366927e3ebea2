"""The functions of the Python API. Each command of the command line calls one of them."""
