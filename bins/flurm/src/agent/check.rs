//! The commands that systemd runs.

use std::io::stdin;
use std::path::PathBuf;

use flurm_core::agent::{Agent, Ports, Reason, Report, State};
use flurm_core::ports::Host;
use flurm_slurm::Scontrol;
use flurm_systemd::{Layout, LocalHost, Manager, StateFile, Switch};
use rustix::net::{RecvFlags, recv};
use serde::{Deserialize, Serialize};

use super::metrics;
use super::node::{self, Node};
use crate::clock::SystemClock;
use crate::config_files::ConfigDir;
use crate::exit::{Failure, Outcome, say, warn};

/// More than a socket's buffer holds. It ends the reading during a flood.
const MAX_DATAGRAMS: usize = 10_000;

/// What the last check of this boot found, for `flurm-status` and for saying each thing once.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Findings {
    pub(super) waiting: Option<String>,
    pub(super) warnings: Vec<String>,
}

impl Findings {
    fn path(layout: &Layout) -> PathBuf {
        layout.run_dir().join("findings.json")
    }

    pub(super) fn last(layout: &Layout) -> Self {
        let bytes = std::fs::read(Self::path(layout)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    fn publish(&self, layout: &Layout) -> Outcome {
        let last = Self::last(layout);
        if *self == last {
            return Ok(());
        }
        let bytes = serde_json::to_vec(self).map_err(Failure::failed)?;
        flurm_systemd::write_atomically(&Self::path(layout), &bytes)?;
        self.warnings.iter().filter(|it| !last.warnings.contains(it)).for_each(warn);
        let news = self.waiting.as_ref().filter(|_| self.waiting != last.waiting);
        news.map_or(Ok(()), |reason| say(format_args!("waiting: {reason}")))
    }
}

pub(super) fn check(config_dir: &ConfigDir) -> Outcome {
    let _lock = node::lock(&Layout::live())?;
    let node = Node::open(config_dir)?;
    let (config, layout) = (&node.config, &node.layout);
    let (manager, host) = (Manager::connect()?.knowing(config), LocalHost::new(config, &node.name));
    let ports = Ports {
        slurm: &Scontrol::new(),
        systemd: &manager,
        host: &host,
        store: &StateFile::new(layout),
        clock: &SystemClock,
    };

    let before = node.state().ok().flatten();
    let mut profile = apply_profile(&node, &host, before.as_ref());
    let report = Agent::new(config, &node.name, ports).check();
    if report.state != before {
        profile = apply_profile(&node, &host, report.state.as_ref());
    }

    // None of these may keep a node from moving.
    let chores = [
        profile,
        match &node.files {
            Ok(files) if config_dir.chosen().is_none() => node::keep_config(layout, files),
            Ok(_) => Ok(()),
            Err(error) => Err(Failure::failed(format!("the last valid config is in use: {error}"))),
        },
        manager.watch_slurmd().map_err(Failure::from),
        metrics::write(&node, &report),
        end_forcing(layout, &report),
    ];
    let warnings = chores.into_iter().filter_map(|chore| match chore {
        Err(Failure::Failed(text) | Failure::Usage(text)) => Some(text),
        _ => None,
    });
    let waiting = report.waiting.as_ref().map(Reason::to_string);
    Findings { waiting, warnings: warnings.collect() }.publish(layout)?;
    match report.waiting {
        Some(reason @ Reason::NoState(_)) => Err(Failure::failed(reason)),
        _ => Ok(()),
    }
}

/// Keeps the profile of this boot in force, and the motd up with the loan.
fn apply_profile(node: &Node, host: &LocalHost<'_>, state: Option<&State>) -> Outcome {
    let entered = host.facts()?.entered;
    let Some(place) = entered.and_then(|it| node.config.place(it.as_str())) else { return Ok(()) };
    Ok(host.apply_profile(place, state.and_then(|state| state.stay_at(place.feature)))?)
}

/// A forced return that was not needed after all must not apply to a later outage.
fn end_forcing(layout: &Layout, report: &Report) -> Outcome {
    if report.waiting.is_none() {
        Switch::Forced.set(layout, false)?;
    }
    Ok(())
}

/// Takes no lock: a check that switches without a reboot waits for this.
pub(super) fn enter(config_dir: &ConfigDir, feature: &str) -> Outcome {
    let node = Node::open(config_dir)?;
    let place = node.config.find_place(feature)?;
    let state = node.state().ok().flatten();
    let stay = state.as_ref().and_then(|state| state.stay_at(place.feature));
    Ok(LocalHost::new(&node.config, &node.name).enter(place, stay)?)
}

pub(super) fn refresh_options(config_dir: &ConfigDir) -> Outcome {
    Ok(Manager::connect()?.refresh_slurmd_options(&Node::open(config_dir)?.config)?)
}

/// What a datagram holds is never looked at. The alarm has no socket, so it reads nothing.
pub(super) fn wake() -> Outcome {
    for _ in 0..MAX_DATAGRAMS {
        if recv(stdin(), &mut [0_u8; 1], RecvFlags::DONTWAIT).is_err() {
            break;
        }
    }
    Ok(Manager::connect()?.start_check()?)
}
