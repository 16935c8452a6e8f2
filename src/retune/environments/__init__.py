"""Gymnasium environments: Atari as the papers have it, any registered one, and exact resume for all of them."""
