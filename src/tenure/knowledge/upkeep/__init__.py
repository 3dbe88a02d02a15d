"""Keeping pages right: how they are used, what is wrong with them, and getting that fixed."""
