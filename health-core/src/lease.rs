//! The rules of `slurmctld-guard`: who may run slurmctld on a volume, and which jobs a crash lost.
//!
//! The lease is a queue of numbered tickets on the volume. A guard draws the next number, which
//! asks everyone before it to leave. In each [`Round`] it rewrites its own ticket and *then* reads
//! all the others, so of two guards that act at the same moment at least one sees the other.
//! No clocks are compared: every duration is measured by one guard on its own monotonic clock.

mod durability;
mod job_files;
mod losses;
mod lost;
mod report;
mod term;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use durability::Durability;
pub use job_files::JobFile;
pub use losses::{Crash, LostJobs};
pub use lost::{JobFiles, JobId, LastSave, Unchecked, lost_jobs};
pub use report::{
    AWAIT_IMPORT, GUARD_BINARY, GUARD_RUN_DIR, GUARD_STATE_LINK, GuardReport, GuardSighting, Loss,
    RESTORE_ADVICE,
};
pub use term::Term;

/// What a guard says about itself.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Stance {
    /// It waits for the earlier tickets.
    Waiting,
    /// It runs slurmctld, or is about to.
    Holding,
    /// Every process that it started has ended, and it will start no more.
    Released,
}

/// One guard's entry on the volume. Only that guard writes it.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ticket {
    /// Tells pods apart, and stays the same when a container restarts.
    pub pod: String,
    /// What the guard says about itself.
    pub stance: Stance,
    /// Changes in every round, as a sign of life.
    pub beat: u64,
    /// How long others must see this ticket unchanged before they pass it over.
    pub timeout_ms: u64,
}

/// The tickets on a volume. `None` is one that could not be parsed.
pub type Tickets = BTreeMap<Term, Option<Ticket>>;

/// One write of our own ticket, followed by one read of all tickets.
#[derive(Debug)]
pub struct Round {
    /// Our clock before the write.
    pub started: Duration,
    /// Our clock after the read.
    pub finished: Duration,
    /// What was read, our own ticket included.
    pub tickets: Tickets,
}

/// What a [`Round`] allows.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Standing {
    /// An earlier guard may still be running slurmctld.
    Behind(Term),
    /// Nobody is in the way. Write [`Stance::Holding`] and look once more.
    Clear,
    /// slurmctld may run.
    Granted {
        /// When it must be paused, on our clock, unless a later round extends this.
        until: Duration,
        /// A successor waits, so slurmctld should save and exit.
        asked_to_leave: bool,
    },
    /// A later guard has taken our place. slurmctld must be killed.
    Lost,
}

/// One guard's view of the lease.
#[derive(Debug)]
pub struct Lease {
    term: Term,
    timeout: Duration,
    stance: Stance,
    granted: bool,
    last_round: Duration,
    earlier: BTreeMap<Term, Sighting>,
}

#[derive(Debug)]
struct Sighting {
    ticket: Option<Ticket>,
    since: Duration,
}

impl Lease {
    /// The view of a guard that has just drawn `term`.
    pub fn new(term: Term, timeout: Duration) -> Self {
        Self {
            term,
            timeout,
            stance: Stance::Waiting,
            granted: false,
            last_round: Duration::ZERO,
            earlier: BTreeMap::new(),
        }
    }

    /// What to write in the next round.
    pub fn stance(&self) -> Stance {
        self.stance
    }

    /// The pause between two rounds.
    pub fn interval(&self) -> Duration {
        // While we wait, no slurmctld may be serving.
        (self.timeout / 10).min(Duration::from_millis(if self.granted { 500 } else { 100 }))
    }

    /// Judges a round in which [`Self::stance`] was written.
    pub fn review(&mut self, round: &Round) -> Standing {
        let later = || round.tickets.iter().filter(|(term, _)| **term > self.term);
        let asked_to_leave = later().next().is_some();
        let overtaken =
            later().any(|(_, ticket)| ticket.as_ref().is_none_or(|t| t.stance == Stance::Holding));
        if overtaken || !round.tickets.contains_key(&self.term) || (asked_to_leave && !self.granted)
        {
            return Standing::Lost;
        }
        if !self.granted {
            if let Some(term) = self.first_in_the_way(round) {
                self.stance = Stance::Waiting;
                return Standing::Behind(term);
            }
            if self.stance == Stance::Waiting {
                self.stance = Stance::Holding;
                return Standing::Clear;
            }
            self.granted = true;
        }
        // The last third is the margin for a late watchdog and for clocks that run at other rates.
        Standing::Granted { until: round.started + self.timeout * 2 / 3, asked_to_leave }
    }

    fn first_in_the_way(&mut self, round: &Round) -> Option<Term> {
        // A volume that stalled for us probably stalled for the holder: its silence proves nothing.
        if round.finished.saturating_sub(self.last_round) > self.timeout * 2 / 3 {
            self.earlier.clear();
        }
        self.last_round = round.finished;

        let mut first = None;
        for (&term, ticket) in round.tickets.range(..self.term) {
            let now_seen = || Sighting { ticket: ticket.clone(), since: round.finished };
            let sighting = self.earlier.entry(term).or_insert_with(now_seen);
            if sighting.ticket != *ticket {
                *sighting = now_seen();
            }
            let released = ticket.as_ref().is_some_and(|t| t.stance == Stance::Released);
            let timeout =
                ticket.as_ref().map_or(self.timeout, |t| Duration::from_millis(t.timeout_ms));
            if !released && round.started.saturating_sub(sighting.since) < timeout {
                first = first.or(Some(term));
            }
        }
        first
    }
}

/// The pod that has replaced `pod`, which last drew `last_drawn`.
///
/// A kubelet that is cut off from the API server goes on restarting the containers of a deleted
/// pod. If such a pod drew again, it would take the lease back from its own replacement.
pub fn replaced_by<'a>(pod: &str, last_drawn: Term, tickets: &'a Tickets) -> Option<&'a str> {
    tickets
        .iter()
        .filter(|(term, _)| **term > last_drawn)
        .filter_map(|(_, ticket)| Some(ticket.as_ref()?.pod.as_str()))
        .rfind(|other| *other != pod)
}
