//! Gives a host back as it was.

use flurm_core::ports::Slurm;
use flurm_core::slurm::{Change, DISKLESS_FEATURE, ENROLLED_FEATURE};
use flurm_systemd::{Installation, Manager};

use super::target::Target;
use crate::config_dir::ConfigDir;
use crate::error::{HostRefusal, Result};
use crate::node::enrolled::{self, EnrolledNode};
use crate::warning::Warning;

/// Removes Flurm's units and state, and returns whether there were any. Jobs are left running.
///
/// It is refused for a node that is lent or booked.
pub fn uninstall(
    config_dir: &ConfigDir,
    target: &Target,
    warn: impl FnMut(Warning),
) -> Result<bool> {
    let layout = target.layout()?;
    let Some(installed) = Installation::read(&layout)? else { return Ok(false) };
    let manager = target.manager()?;
    let _lock = enrolled::lock(&layout)?;
    match &manager {
        Some(manager) if installed.is_node() => {
            withdraw(&EnrolledNode::open(config_dir)?, manager, warn)?;
        }
        _ if enrolled::saved_state(&layout)?.is_some_and(|state| !state.is_at_home()) => {
            return Err(HostRefusal::ImageIsLent.into());
        }
        _ => {}
    }
    installed.uninstall(&layout, manager.as_ref())?;
    Ok(true)
}

/// Takes the node off Slurm's list of those that can move, unless anything still needs the agent.
fn withdraw(node: &EnrolledNode, manager: &Manager, mut warn: impl FnMut(Warning)) -> Result {
    let ((state, place), name, site) = (node.state_and_place()?, &node.name, &node.site);
    let (node, cluster, place) = (name.clone(), place.cluster, place.feature.clone());
    if !state.is_at_home() {
        return Err(HostRefusal::Lent { node, place, cluster: cluster.id.clone() }.into());
    }
    if manager.configured_place(&site.config)?.is_some_and(|it| *it.feature != place) {
        let servers = cluster.server_list();
        return Err(HostRefusal::SlurmdWouldGoBack { node, place, servers }.into());
    }
    let slurm = &site.slurm;
    let (record, reservations) = match slurm.node(cluster, name) {
        Ok(record) => (record, slurm.reservations(cluster)?),
        // The cluster may be gone for good.
        Err(error) => {
            warn(Warning::StillMarkedInSlurm(node, error));
            return Ok(());
        }
    };
    if let Some(next) = state.pending_move(&site.config, name, &reservations, site.now()) {
        return Err(HostRefusal::Booked { node, to: next.to }.into());
    }
    for own in reservations.iter().filter(|it| it.is_made_by_agent() && it.nodes.contains(name)) {
        slurm.apply(cluster, &Change::DeleteReservation(own.name.clone()))?;
    }
    let Some(mut record) = record else { return Ok(()) };
    if record.our_drain().is_some() {
        slurm.apply(cluster, &Change::Resume(name.clone()))?;
    }
    if !record.is_dynamic() {
        warn(Warning::StillListed(node));
        return Ok(());
    }
    record
        .features
        .retain(|feature| ![ENROLLED_FEATURE, DISKLESS_FEATURE].contains(&feature.as_str()));
    Ok(slurm.apply(cluster, &Change::SetFeatures(node, record.features))?)
}
