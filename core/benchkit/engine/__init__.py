"""Runs cases. `trial.trial` is the heart; `worker`, `judge` and `scout` are what run in child processes."""
