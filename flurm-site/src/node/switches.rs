//! What an administrator can tell the agent.

use flurm_core::ports::{Host, Slurm, Store};
use flurm_core::{Feature, NodeName};
use flurm_systemd::{Manager, StateFile, Switch};

use super::enrolled::{EnrolledNode, lock};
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
    let (name, config) = (node.name.clone(), &node.site.config);
    if Switch::Paused.is_on(&node.layout) {
        return Err(HostRefusal::Paused.into());
    }
    // A diskless node that cannot tell where it belongs has no state. It cannot do without home.
    if let (None, Some(home)) = (node.state()?, node.host().facts()?.image_home) {
        node.site.slurm.reservations(config.find_place(home.as_str())?.cluster)?;
        Switch::Forced.set(&node.layout, true)?;
        return Ok((name, home));
    }
    let (state, _) = node.state_and_place()?;
    let Some(borrower) = state.borrower() else { return Err(HostRefusal::NotLent(name).into()) };
    let cluster = config.find_place(borrower.as_str())?.cluster;
    if node.site.slurm.reservations(cluster).is_ok() {
        return Err(HostRefusal::BorrowerAnswers { node: name, cluster: cluster.id.clone() }.into());
    }
    set(&node, Switch::Forced, true)?;
    Ok((name, state.stay().home().clone()))
}

/// Lets this node open without the `before_leave` commands that it owes. Returns their feature.
pub fn cleaned(config_dir: &ConfigDir) -> Result<Feature> {
    let node = EnrolledNode::open(config_dir)?;
    let held = lock(&node.layout)?;
    let mut state = node.state()?.ok_or(HostRefusal::StateLost(None))?;
    let feature = state.forget_cleanup().ok_or(HostRefusal::NothingToClean)?;
    StateFile::new(&node.layout).save(&state.encode())?;
    drop(held);
    Manager::connect()?.check_again()?;
    Ok(feature)
}

fn set(node: &EnrolledNode, switch: Switch, on: bool) -> Result {
    switch.set(&node.layout, on)?;
    Ok(Manager::connect()?.check_again()?)
}
