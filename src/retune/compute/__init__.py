"""The torch machinery that both agent families train with."""
