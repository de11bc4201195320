"""Running a grid on SLURM."""
