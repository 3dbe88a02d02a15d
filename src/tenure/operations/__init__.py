"""Keeping an installation in order: what expires, what is erased, and what is brought over."""
