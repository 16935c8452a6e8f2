"""What a run is, beyond its parameters: the code that it ran and the files that it used."""
