"""Every figure, in one style. Each function returns a `Drawing`: the picture, its caption and its numbers."""
