//! The rules for keeping slurmctld available on Kubernetes, with no I/O.

pub mod lease;
