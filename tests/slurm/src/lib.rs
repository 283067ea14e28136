//! The Slurm lab and the scenarios that run in it.
