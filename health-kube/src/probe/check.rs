//! What the probes of one check share, and how they report.

use std::time::Duration;

use health_core::{Now, ProbeReport};
use tokio::sync::OwnedMutexGuard;
use tokio::sync::mpsc::UnboundedSender;

use crate::clock::now;

/// The right to start a command in the container. Without it, they would pile up on a busy node.
pub(super) type ExecPermit = OwnedMutexGuard<()>;

pub(super) enum Message {
    Report(ProbeReport, Now),
    MissedPulse,
}

/// What every probe is given.
#[derive(Clone)]
pub(super) struct Check {
    pub(super) messages: UnboundedSender<Message>,
    /// No answer by then is a failure.
    pub(super) timeout: Duration,
    /// An answer by then is still an answer.
    pub(super) late_timeout: Duration,
    /// Whether the container has a guard, whose report is to be renewed.
    pub(super) asks_guard: bool,
    /// Whether something hints that slurmctld may not be there.
    pub(super) in_doubt: bool,
}

impl Check {
    pub(super) fn report(&self, report: ProbeReport) {
        // Nobody listens once the container is gone.
        let _ = self.messages.send(Message::Report(report, now()));
    }
}
