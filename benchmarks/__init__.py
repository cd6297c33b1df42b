"""Measurements of speed and accuracy. Run each module with `python -m benchmarks.NAME`."""
