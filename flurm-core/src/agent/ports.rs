//! The ports that an agent is given.

use crate::ports::{Clock, Host, Slurm, Store, Systemd};

/// Everything through which an agent reaches the world.
#[derive(Clone, Copy)]
pub struct Ports<'a> {
    /// The controllers.
    pub slurm: &'a dyn Slurm,
    /// The node's service manager.
    pub systemd: &'a dyn Systemd,
    /// The rest of the node.
    pub host: &'a dyn Host,
    /// The node's state.
    pub store: &'a dyn Store,
    /// The time.
    pub clock: &'a dyn Clock,
}
