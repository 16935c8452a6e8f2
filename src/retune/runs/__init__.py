"""Run storage: what a run records, its folder, its checkpoint, and the session that guards all three."""
