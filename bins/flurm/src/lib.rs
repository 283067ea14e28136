//! The commands `flurm-agent`, `flurm-reserve` and `flurm-status`.
//!
//! This library exists so that the binaries can share code. It is not an API: use `flurm-core`.

pub mod agent;
mod clock;
mod config_files;
mod doctor;
mod exit;
mod fleet;
mod manuals;
mod requester;
pub mod reserve;
pub mod status;
mod wake;
