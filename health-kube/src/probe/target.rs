//! Where the probes go.

use std::net::{IpAddr, SocketAddr};

use health_core::{Container, PodRef};

use super::pulse::Machines;

/// What to probe.
#[derive(Clone, Debug)]
pub(crate) struct ProbeTarget {
    pub(crate) namespace: String,
    pub(crate) pod: PodRef,
    pub(crate) container: String,
    pub(crate) state: Container,
    pub(crate) address: Option<IpAddr>,
    pub(crate) service: Option<SocketAddr>,
    pub(crate) machines: Option<Machines>,
    /// When the container started, in Unix seconds.
    pub(crate) started_at: Option<i64>,
    pub(crate) terminating: bool,
}
