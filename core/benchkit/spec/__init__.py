"""Specs: their schema, their expressions, and the cases and input values that they describe."""
