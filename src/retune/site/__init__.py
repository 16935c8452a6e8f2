"""The static site: Python computes every number, and the page only draws them."""
