"""Every figure, in one style. Each function returns a `Drawing`: the picture and the numbers in it."""
