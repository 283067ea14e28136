//! Nodes that have a line in slurm.conf, or no disk.

mod diskless;
mod static_node;
