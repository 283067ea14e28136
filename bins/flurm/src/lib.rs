//! Commands that lend compute nodes between Slurm clusters.
