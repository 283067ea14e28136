//! The commands that systemd runs.

use std::io::stdin;
use std::path::PathBuf;

use flurm_core::Span;
use flurm_core::agent::{Agent, Ports, Reason, Report, State};
use flurm_core::ports::{Clock, Host, PortError, Systemd};
use flurm_slurm::Scontrol;
use flurm_systemd::{
    ClockWait, FirewallChanges, Installation, Layout, LocalHost, Manager, StateFile, Switch,
};
use rustix::net::{RecvFlags, recv};
use serde::{Deserialize, Serialize};

use super::metrics;
use super::node::{self, Node};
use crate::clock::SystemClock;
use crate::config_files::ConfigDir;
use crate::exit::{Failure, Outcome, say, warn};

/// More than a socket's buffer holds. It ends the reading during a flood.
const MAX_DATAGRAMS: usize = 10_000;
const CLOCK_RETRY: Span = Span::from_secs(2);
const CLOCK_TOLERANCE: Span = Span::from_secs(2);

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
    let gate = restore_gate(&node, &manager);
    if ClockWait::new(layout).goes_on(&manager, || is_clock_confirmed(&node))? {
        manager.set_alarm(CLOCK_RETRY)?;
        let waiting = "the clock has not been set since the boot: see timedatectl".to_owned();
        return Findings { waiting: Some(waiting), warnings: Vec::new() }.publish(layout);
    }
    let report = Agent::new(config, &node.name, ports).check();
    if report.state != before {
        profile = apply_profile(&node, &host, report.state.as_ref());
    }

    // None of these may keep a node from moving.
    let chores = [
        profile,
        gate,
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
    let warnings = warnings.chain(host.kept_edits().unwrap_or_default());
    let waiting = report.waiting.as_ref().map(Reason::to_string);
    Findings { waiting, warnings: warnings.collect() }.publish(layout)?;
    match report.waiting {
        Some(reason @ Reason::NoState(_)) => Err(Failure::failed(reason)),
        _ => Ok(()),
    }
}

fn restore_gate(node: &Node, manager: &Manager) -> Outcome {
    let Some(installed) = Installation::read(&node.layout)? else { return Ok(()) };
    let agent = || {
        super::agent_path(&node.layout).map_err(|_| {
            PortError::Refused("nothing bars slurmd: run flurm-agent install again".into())
        })
    };
    Ok(installed.restore_gate(&node.layout, manager, &node.config, agent)?)
}

/// Most hardware clocks are right, and then the node need not wait for its time service.
fn is_clock_confirmed(node: &Node) -> bool {
    let Ok((_, place)) = node.whereabouts() else { return false };
    let earliest = SystemClock.now() - CLOCK_TOLERANCE;
    let theirs = Scontrol::new().time(place.cluster);
    theirs.is_ok_and(|time| (earliest..=SystemClock.now() + CLOCK_TOLERANCE).contains(&time))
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

/// Runs for as long as the profile has a firewall.
pub(super) fn keep_firewall() -> Outcome {
    let (changes, mut was_in_force) = (FirewallChanges::listen()?, true);
    loop {
        let kept = LocalHost::keep_firewall();
        match &kept {
            Ok(false) => return Ok(()),
            // The check tries again, and closes the node if it fails too.
            Err(error) if was_in_force => {
                warn(error);
                Manager::connect()?.check_again()?;
            }
            _ => {}
        }
        was_in_force = kept.is_ok();
        changes.wait()?;
    }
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
