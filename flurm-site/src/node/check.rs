//! One check: the agent's run, with the upkeep before and after it.

use flurm_core::Span;
use flurm_core::agent::{Agent, Reason, Report, State};
use flurm_core::ports::{Host, PortError, PortResult, Systemd};
use flurm_systemd::{ClockWait, Installation, Layout, Manager, StateFile, Switch};

use super::enrolled::{self, EnrolledNode};
use super::findings::Findings;
use super::{agent_path, metrics};
use crate::config_dir::ConfigDir;
use crate::error::{Error, Result};
use crate::warning::Warning;

const CLOCK_RETRY: Span = Span::from_secs(2);
const CLOCK_TOLERANCE: Span = Span::from_secs(2);
pub(super) const CLOCK_NOT_SET: &str = "the clock has not been set since the boot: see timedatectl";

/// How a check ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckReport {
    /// What the agent says. `None` if it did not run, because the clock has not been set yet.
    pub agent: Option<Report>,
    /// What the node waits for, unless the check before said the same.
    pub new_wait: Option<String>,
}

impl CheckReport {
    /// Fails if the node has no state, which only a person can mend. Any other wait is normal.
    pub fn require_state(self) -> Result {
        match self.agent.and_then(|report| report.waiting) {
            Some(reason @ Reason::NoState(_)) => Err(Error::NoState(reason)),
            _ => Ok(()),
        }
    }
}

/// Does what is due on this node now, which may be to reboot it.
///
/// It waits for any other check to end. Each step is written to standard output, and `warn` gets
/// the warnings that the check before did not have.
pub fn check(config_dir: &ConfigDir, warn: impl FnMut(Warning)) -> Result<CheckReport> {
    let _lock = enrolled::lock(&Layout::live())?;
    let (agent, findings) = run(&EnrolledNode::open(config_dir)?, config_dir)?;
    let new = findings.save(&Layout::live())?;
    new.warnings.into_iter().map(Warning::FromCheck).for_each(warn);
    Ok(CheckReport { agent, new_wait: new.waiting })
}

fn run(node: &EnrolledNode, config_dir: &ConfigDir) -> Result<(Option<Report>, Findings)> {
    let (layout, manager, host) = (&node.layout, Manager::connect()?, node.host());
    let store = StateFile::new(layout);
    let ports = node.ports(&manager, &host, &store);

    let before = node.state().ok().flatten();
    let mut profile = apply_profile(node, before.as_ref());
    let gate = restore_gate(node, &manager);
    if clock_is_unset(node, &manager)? {
        manager.set_alarm(CLOCK_RETRY)?;
        return Ok((None, Findings { waiting: Some(CLOCK_NOT_SET.into()), warnings: Vec::new() }));
    }
    let report = Agent::new(&node.site.config, &node.name, ports).check();
    if report.state != before {
        profile = apply_profile(node, report.state.as_ref());
    }

    // None of these may keep a node from moving, so their failures are only warnings.
    let upkeep = [
        profile,
        gate,
        keep_config(node, config_dir),
        manager.watch_slurmd(),
        metrics::write(node, &report),
        end_forcing(layout, &report),
    ];
    let warnings = upkeep.into_iter().filter_map(|done| Some(done.err()?.to_string()));
    let warnings = warnings.chain(host.kept_edits().unwrap_or_default()).collect();
    let waiting = report.waiting.as_ref().map(Reason::to_string);
    Ok((Some(report), Findings { waiting, warnings }))
}

fn keep_config(node: &EnrolledNode, config_dir: &ConfigDir) -> PortResult<()> {
    match &node.files {
        Ok(files) if config_dir.chosen().is_none() => files.keep(&node.layout),
        Ok(_) => Ok(()),
        Err(error) => Err(PortError::Refused(format!("the last valid config is in use: {error}"))),
    }
}

fn restore_gate(node: &EnrolledNode, manager: &Manager) -> PortResult<()> {
    let Some(installed) = Installation::read(&node.layout)? else { return Ok(()) };
    let agent = || {
        agent_path::find(&node.layout).map_err(|_| {
            PortError::Refused("nothing bars slurmd: run flurm-agent install again".into())
        })
    };
    installed.restore_gate(&node.layout, manager, &node.site.config, agent)
}

pub(super) fn clock_is_unset(node: &EnrolledNode, manager: &Manager) -> PortResult<bool> {
    ClockWait::new(&node.layout).goes_on(manager, || controller_confirms_clock(node))
}

/// Most hardware clocks are right, and then the node need not wait for its time service.
fn controller_confirms_clock(node: &EnrolledNode) -> bool {
    let image_home = || node.site.config.place(node.host().facts().ok()?.image_home?.as_str());
    let place = node.state_and_place().ok().map(|(_, place)| place).or_else(image_home);
    let Some(place) = place else { return false };
    let earliest = node.site.now() - CLOCK_TOLERANCE;
    let theirs = node.site.slurm.time(place.cluster);
    theirs.is_ok_and(|time| (earliest..=node.site.now() + CLOCK_TOLERANCE).contains(&time))
}

/// Keeps the profile of this boot in force, and the motd up to date with the loan.
fn apply_profile(node: &EnrolledNode, state: Option<&State>) -> PortResult<()> {
    let entered = node.host().facts()?.entered;
    let place = entered.and_then(|feature| node.site.config.place(feature.as_str()));
    let Some(place) = place else { return Ok(()) };
    node.host().apply_profile(place, state.and_then(|state| state.stay_at(place.feature)))
}

/// A forced return that was not needed after all must not apply to a later outage.
fn end_forcing(layout: &Layout, report: &Report) -> PortResult<()> {
    if report.waiting.is_none() { Switch::Forced.set(layout, false) } else { Ok(()) }
}
