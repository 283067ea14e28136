//! Pauses the agent, resumes it, and forces a return.

use flurm_core::ports::Slurm;
use flurm_core::{Feature, NodeName};
use flurm_systemd::{Manager, Switch};

use super::enrolled::EnrolledNode;
use crate::config_dir::ConfigDir;
use crate::error::{HostRefusal, Result};

/// Has this node begin no move, not even a return. A move that has left its cluster goes on.
pub fn pause(config_dir: &ConfigDir) -> Result {
    set(&EnrolledNode::open(config_dir)?, Switch::Paused, true)
}

/// Lets this node begin moves again.
pub fn resume(config_dir: &ConfigDir) -> Result {
    set(&EnrolledNode::open(config_dir)?, Switch::Paused, false)
}

/// Ends this node's loan although the borrower's controller is down. Returns its name and its home.
pub fn force_return(config_dir: &ConfigDir) -> Result<(NodeName, Feature)> {
    let node = EnrolledNode::open(config_dir)?;
    let ((state, place), name) = (node.state_and_place()?, node.name.clone());
    if state.stay().until().is_none() {
        return Err(HostRefusal::NotLent(name).into());
    }
    if Switch::Paused.is_on(&node.layout) {
        return Err(HostRefusal::Paused.into());
    }
    if node.site.slurm.reservations(place.cluster).is_ok() {
        let cluster = place.cluster.id.clone();
        return Err(HostRefusal::BorrowerAnswers { node: name, cluster }.into());
    }
    set(&node, Switch::Forced, true)?;
    Ok((name, state.stay().home().clone()))
}

fn set(node: &EnrolledNode, switch: Switch, on: bool) -> Result {
    switch.set(&node.layout, on)?;
    Ok(Manager::connect()?.check_again()?)
}
