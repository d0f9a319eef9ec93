"""From Slurm's queue to the energy-aware scheduler's problem, and from its answer to each job's fields."""
