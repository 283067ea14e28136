//! Asks the controllers, and a few nodes' wake ports.

use std::time::Duration;

use flurm_core::config::Cluster;
use flurm_core::doctor::{self, ClusterFacts, Finding};
use flurm_core::fleet::{Fleet, Gap};
use flurm_core::hostlist;
use flurm_core::ports::{PortError, PortResult, Slurm};

use crate::requester::is_root;
use crate::site::Site;
use crate::wake;

/// Each node that is probed runs a check.
const MOST_NODES_PROBED: usize = 16;
const REFUSAL_COMES_WITHIN: Duration = Duration::from_millis(200);

pub(super) fn examine(site: &Site, fleet: &Fleet<'_>) -> Vec<Finding> {
    let config = &site.config;
    let (mut findings, mut known) = (Vec::new(), Vec::new());
    for cluster in config.clusters() {
        let read = match fleet.gaps().iter().find(|gap| *gap.cluster() == cluster.id) {
            Some(Gap::Missing(_, error)) => Err(error.clone()),
            _ => facts(site, cluster),
        };
        match read {
            Ok(facts) => known.push((cluster, facts)),
            Err(error @ PortError::Unauthenticated(_)) => {
                findings.push(Finding::of_port("auth", &error))
            }
            Err(error) => findings.push(Finding::of_port("controller", &error)),
        }
    }
    findings.extend(doctor::examine(config, fleet, &known));
    findings.extend(probe_wake_ports(fleet, config.agent().wake_port));
    findings
}

fn facts(site: &Site, cluster: &Cluster) -> PortResult<ClusterFacts> {
    let (slurm, mut facts) = (&site.slurm, ClusterFacts::default());
    facts.settings = slurm.settings(cluster)?;
    facts.partitions = slurm.partitions(cluster)?;
    facts.refuses_changes = !is_root() && !slurm.may_reserve(cluster)?;
    let before = site.now();
    facts.clock_lead = Some(slurm.time(cluster).map(|theirs| {
        let ours = theirs.clamp(before, site.now().max(before));
        theirs.epoch() - ours.epoch()
    }));
    Ok(facts)
}

/// Only a refusal can be noticed. A firewall that drops the datagram looks like a node that took it.
fn probe_wake_ports(fleet: &Fleet<'_>, port: u16) -> Option<Finding> {
    let up: Vec<_> = fleet.nodes().filter(|node| node.place.is_some() && port != 0).collect();
    let sample = up.iter().step_by(up.len().div_ceil(MOST_NODES_PROBED).max(1));
    let probed: Vec<_> =
        sample.map(|node| (&node.name, wake::send(node.address(), port))).collect();
    std::thread::sleep(REFUSAL_COMES_WITHIN);
    let refused = probed.into_iter().filter(|(_, sent)| match sent {
        Ok(sockets) => sockets.iter().all(|socket| matches!(socket.take_error(), Ok(Some(_)))),
        Err(_) => true,
    });
    let nodes = hostlist::fold(refused.map(|(name, _)| name));
    (!nodes.is_empty()).then(|| {
        Finding::warning(
            "wake-port",
            format!("UDP port {port} of {nodes} cannot be reached from here, so moves wait for the timer"),
            "start flurm-wake.socket there, and open the port to this host",
        )
    })
}
