"""Measurements that take too long for the test suite. Run each with `python -m`."""
