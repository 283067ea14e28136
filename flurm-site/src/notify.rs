//! Runs the site's `notify` command for the nodes that do not report their own trouble.

use std::collections::BTreeSet;

use flurm_core::fleet::Fleet;
use flurm_core::ports::Host;
use flurm_core::{NodeName, Span};
use flurm_systemd::{Layout, LocalHost};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::requester::is_root;
use crate::site::Site;
use crate::warning::Warning;

const TIMEOUT: Span = Span::from_secs(120);

/// The alerts that have been reported, and have not ended. If this is lost, each is reported again.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Reported {
    alerts: BTreeSet<(NodeName, String)>,
}

impl Site {
    /// Runs the site's `notify` command once for each new alert, as `flurm-status --check` does.
    ///
    /// A command that fails is run again the next time. Unless this process is root, nothing is run.
    pub fn notify(&self, fleet: &Fleet<'_>, mut warn: impl FnMut(Warning)) -> Result {
        let command = self.config.agent().notify.as_ref();
        let Some(command) = command.filter(|_| is_root()) else { return Ok(()) };
        let layout = Layout::live();
        let _lock = flurm_systemd::lock(&layout.run_dir().join("notify.lock"))?;
        let path = layout.state_dir().join("notified.json");
        let before: Reported = flurm_systemd::read_json_or_default(&path);

        let mut reported = before.clone();
        // With a cluster out of sight, an alert may only seem to have ended.
        if fleet.gaps().is_empty() {
            reported
                .alerts
                .retain(|(name, _)| fleet.node(name).is_some_and(|it| it.alert.is_some()));
        }
        for alarm in fleet.alarms() {
            let key = (alarm.node.clone(), alarm.alert.to_string());
            if reported.alerts.contains(&key) {
                continue;
            }
            let host = LocalHost::new(&self.config, &alarm.node);
            match host.run(command, TIMEOUT, &alarm.variables) {
                Ok(()) => drop(reported.alerts.insert(key)),
                Err(error) => warn(Warning::NotifyFailed(alarm.node, error)),
            }
        }
        if reported == before {
            return Ok(());
        }
        Ok(flurm_systemd::write_json(&path, &reported)?)
    }
}
