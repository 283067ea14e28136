//! Drains and reboots that are not Flurm's.
