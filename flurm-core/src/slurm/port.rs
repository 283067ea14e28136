//! The port on which a node's slurmd listens in a cluster.

use std::num::NonZeroU16;

use super::{NodeRecord, Settings};
use crate::NodeName;
use crate::config::Cluster;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SlurmdPort {
    pub(crate) number: Option<u16>,
    /// Whether Flurm has to tell slurmd, which would otherwise take another.
    pub(crate) is_announced: bool,
}

/// A node that is in a cluster, or about to come there.
#[derive(Clone, Copy)]
pub(crate) struct Guest<'a> {
    pub(crate) node: &'a NodeName,
    /// The port in its own options for slurmd.
    pub(crate) own_port: Option<u16>,
    /// `visit_port`, unless the cluster is its home.
    pub(crate) visit_port: Option<NonZeroU16>,
    /// Its record in the cluster.
    pub(crate) record: Option<&'a NodeRecord>,
    /// Its record where it was last.
    pub(crate) last_record: Option<&'a NodeRecord>,
}

impl SlurmdPort {
    pub(crate) fn of(guest: Guest<'_>, cluster: &Cluster, settings: &Settings) -> Self {
        let changes = cluster.slurmd_conf(guest.node);
        let named = changes.list(&["Port"]).map(|mut port| port.next()?.parse().ok());
        let usual = named.unwrap_or(guest.own_port).or(settings.slurmd_port());
        let wanted = match guest.record {
            Some(record) if !record.is_dynamic() => {
                return Self { number: record.port.or(usual), is_announced: false };
            }
            // Slurm ignores the port that slurmd announces for a record that exists.
            Some(record) => record.port,
            None => guest.visit_port.filter(|_| named.is_none()).map(NonZeroU16::get),
        };
        match wanted.filter(|_| wanted != usual && settings.takes_own_port(guest.last_record)) {
            Some(port) => Self { number: Some(port), is_announced: true },
            None => Self { number: usual, is_announced: false },
        }
    }

    /// The port, if both have the same.
    pub(crate) fn shared_with(self, other: Self) -> Option<u16> {
        self.number.filter(|_| self.number == other.number)
    }
}
