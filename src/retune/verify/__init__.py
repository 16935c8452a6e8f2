"""Checking a study from a copy of its folder: its files, its packages, and whether its runs repeat."""
