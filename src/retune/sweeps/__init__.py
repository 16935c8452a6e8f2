"""Sweeps: from a YAML file to runs, on this machine or on Slurm."""
