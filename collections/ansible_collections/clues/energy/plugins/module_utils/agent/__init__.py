"""The program that runs on nodes, as `clues-checkpoint`. It needs Python 3.9 and nothing else."""
