//! `pause`, `resume` and `force-return`.

use flurm_core::ports::Slurm;
use flurm_slurm::Scontrol;
use flurm_systemd::{Manager, Switch};

use super::node::Node;
use crate::config_files::ConfigDir;
use crate::exit::{Failure, Outcome, say};

pub(super) fn pause(config_dir: &ConfigDir) -> Outcome {
    flip(&Node::open(config_dir)?, Switch::Paused, true)?;
    say("Paused: no move begins until 'flurm-agent resume'. One that has left its cluster goes on.")
}

pub(super) fn resume(config_dir: &ConfigDir) -> Outcome {
    flip(&Node::open(config_dir)?, Switch::Paused, false)?;
    say("Resumed.")
}

pub(super) fn force_return(config_dir: &ConfigDir) -> Outcome {
    let node = Node::open(config_dir)?;
    let ((state, place), name) = (node.whereabouts()?, &node.name);
    if state.stay().until().is_none() {
        return Err(Failure::failed(format!("{name} is not lent, so it has nowhere to return to")));
    }
    if Switch::Paused.is_on(&node.layout) {
        return Err(Failure::failed("moves are paused: run flurm-agent resume first"));
    }
    if Scontrol::new().reservations(place.cluster).is_ok() {
        return Err(Failure::failed(format!(
            "the controller of {} answers, so no force is needed: run flurm-reserve return -w {name}",
            place.cluster.id
        )));
    }
    flip(&node, Switch::Forced, true)?;
    say(format_args!("{name} goes home to {} once its jobs have ended.", state.stay().home()))
}

fn flip(node: &Node, switch: Switch, on: bool) -> Outcome {
    switch.set(&node.layout, on)?;
    Ok(Manager::connect()?.check_again()?)
}
