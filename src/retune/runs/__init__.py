"""A run: its schedule, what it records, its folder and its checkpoint."""
