//! The rules for lending compute nodes between Slurm clusters, with no I/O.
