"""How the built-in backends read a call: the same problem, under the same names, for each of them.

These modules serve the built-in kernels and are not part of the public API.
"""
