//! Runs the site's `notify` command for the nodes that do not report their own trouble.

use std::collections::BTreeSet;

use flurm_core::config::Config;
use flurm_core::fleet::Fleet;
use flurm_core::ports::Host;
use flurm_core::{NodeName, Span};
use flurm_systemd::{Layout, LocalHost};
use serde::{Deserialize, Serialize};

use crate::exit::{Failure, Outcome, warn};

const TIMEOUT: Span = Span::from_secs(120);

/// The troubles that have been told, and have not ended. Without it, each is told once more.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Told {
    alerts: BTreeSet<(NodeName, String)>,
}

/// Tells each trouble once. A command that fails is run again the next time.
pub(crate) fn notify(config: &Config, fleet: &Fleet<'_>) -> Outcome {
    let Some(command) = &config.agent().notify else { return Ok(()) };
    let layout = Layout::live();
    let _lock = flurm_systemd::lock(&layout.run_dir().join("notify.lock"))?;
    let path = layout.state_dir().join("notified.json");
    let before: Told =
        serde_json::from_slice(&std::fs::read(&path).unwrap_or_default()).unwrap_or_default();

    let mut told = before.clone();
    // With a cluster out of sight, a trouble may only seem to have ended.
    let has_ended = |name| fleet.node(name).is_none_or(|it| it.alert.is_none());
    let ended: Vec<_> = before.alerts.iter().filter(|(name, _)| has_ended(name)).collect();
    told.alerts.retain(|it| !fleet.gaps().is_empty() || !ended.contains(&it));
    for alarm in fleet.alarms() {
        let key = (alarm.node.clone(), alarm.alert.to_string());
        if told.alerts.contains(&key) {
            continue;
        }
        match LocalHost::new(config, &alarm.node).run(command, TIMEOUT, &alarm.variables) {
            Ok(()) => drop(told.alerts.insert(key)),
            Err(error) => warn(format_args!("nobody was told of {}: {error}", alarm.node)),
        }
    }
    if told == before {
        return Ok(());
    }
    let bytes = serde_json::to_vec(&told).map_err(Failure::failed)?;
    Ok(flurm_systemd::write_atomically(&path, &bytes)?)
}
