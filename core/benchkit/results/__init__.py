"""Records, their statistics, and the pytest-benchmark files that hold them."""
