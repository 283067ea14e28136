//! The commands `flurm-agent`, `flurm-reserve` and `flurm-status`: their arguments and their output.
//!
//! This library exists so that the binaries can share code. It is not an API: use `flurm-site`.

pub mod agent;
mod config_dir;
mod doctor;
mod exit;
mod manuals;
pub mod reserve;
mod show;
pub mod status;
