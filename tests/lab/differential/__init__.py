"""Random jobs on a real Slurm, set against what we would wake for them."""
