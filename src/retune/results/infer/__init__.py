"""The only place that proposes a role for a column or a part of a path. Where there are two readings, it asks."""
