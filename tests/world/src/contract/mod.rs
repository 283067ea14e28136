//! What the planner assumes of Slurm, as checks that run on the simulated world and in the lab.
//!
//! They use only the [`Slurm`] port, and a [`Bench`] for what the port cannot do.

mod records;
mod reservations;
mod simulated;

use std::panic::{AssertUnwindSafe, catch_unwind};

use flurm_core::config::Cluster;
use flurm_core::ports::{PortError, Slurm};
use flurm_core::slurm::{Change, NodeRecord, Reservation};
use flurm_core::{NodeName, Span, Timestamp};
pub use simulated::check_world;

use crate::Release;

/// Far beyond what anything takes, so that a busy machine fails no check.
const PATIENCE: Span = Span::from_secs(180);

/// The cluster `online` with `ReturnToService=0`, and a node `n1` whose slurmd is stopped.
pub trait Bench {
    /// The port under test.
    fn slurm(&self) -> &dyn Slurm;
    /// The cluster.
    fn cluster(&self) -> &Cluster;
    /// Its release.
    fn release(&self) -> Release;
    /// The controller's time.
    fn now(&self) -> Timestamp;
    /// Lets a moment pass.
    fn pause(&self);
    /// Starts slurmd as the agent does, and tells when its process began.
    fn start_slurmd(&self, feature: &str) -> Timestamp;
    /// Stops slurmd.
    fn stop_slurmd(&self);
    /// Reboots the node, and leaves slurmd stopped.
    fn reboot(&self);
    /// Runs a job in `xyz` for as long as `during` takes.
    fn with_job(&self, during: &dyn Fn());
    /// Stops slurmctld in good order, and starts it again.
    fn restart_controller(&self);
}

type Check = fn(&Site<'_>);

/// Runs every check, and panics with the names of those that failed.
pub fn check(bench: &dyn Bench) {
    let site = Site { bench, node: "n1".parse().unwrap() };
    let mut failed = Vec::new();
    for (name, check) in records::CHECKS.iter().chain(reservations::CHECKS) {
        site.clear();
        site.register("xyz");
        if catch_unwind(AssertUnwindSafe(|| check(&site))).is_err() {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "these do not hold: {failed:#?}");
}

/// Names each check after its function.
macro_rules! checks {
    ($($check:ident),* $(,)?) => {
        pub(super) const CHECKS: &[(&str, super::Check)] = &[$((stringify!($check), $check)),*];
    };
}
use checks;

/// The checks' vocabulary. Each begins with a new record of the node in `xyz`, and nothing else.
struct Site<'a> {
    bench: &'a dyn Bench,
    node: NodeName,
}

impl Site<'_> {
    fn node(&self) -> NodeName {
        self.node.clone()
    }

    fn is_old(&self) -> bool {
        self.bench.release() == Release::V22_05
    }

    fn after(&self, seconds: u32) -> Timestamp {
        self.bench.now() + Span::from_secs(seconds)
    }

    #[track_caller]
    fn accepts(&self, change: Change) {
        self.bench.slurm().apply(self.bench.cluster(), &change).unwrap();
    }

    #[track_caller]
    fn refuses(&self, change: Change) {
        let outcome = self.bench.slurm().apply(self.bench.cluster(), &change);
        assert!(matches!(outcome, Err(PortError::Refused(_))), "{change}: {outcome:?}");
    }

    fn find(&self, node: &NodeName) -> Option<NodeRecord> {
        self.bench.slurm().node(self.bench.cluster(), node).unwrap()
    }

    #[track_caller]
    fn record(&self) -> NodeRecord {
        self.find(&self.node).unwrap()
    }

    fn records(&self) -> Vec<NodeRecord> {
        self.bench.slurm().nodes(self.bench.cluster()).unwrap()
    }

    fn reservations(&self) -> Vec<Reservation> {
        self.bench.slurm().reservations(self.bench.cluster()).unwrap()
    }

    /// The words of the record's state that the planner reads.
    #[track_caller]
    fn state(&self) -> String {
        let record = self.record();
        let flags = [
            ("parked", record.is_parked()),
            ("down", record.has_state("DOWN")),
            ("drained", record.is_drained()),
            ("busy", record.is_busy()),
        ];
        let words: Vec<_> = flags.iter().filter(|(_, set)| *set).map(|(word, _)| *word).collect();
        words.join(" ")
    }

    #[track_caller]
    fn wait_until(&self, what: &str, condition: impl Fn() -> bool) {
        let deadline = self.bench.now() + PATIENCE;
        while !condition() {
            assert!(self.bench.now() < deadline, "gave up waiting until {what}");
            self.bench.pause();
        }
    }

    /// Starts slurmd, and knows its registration as the planner does: by `SlurmdStartTime`.
    fn register(&self, feature: &str) {
        let earlier = self.find(&self.node).and_then(|record| record.slurmd_start);
        self.wait_until("a new second begins", || Some(self.bench.now()) > earlier);
        let since = self.bench.start_slurmd(feature);
        self.wait_until("slurmd has registered", || {
            self.find(&self.node).is_some_and(|it| it.slurmd_start >= Some(since))
        });
    }

    /// As a node that leaves does.
    fn park(&self, reason: &str) {
        self.bench.stop_slurmd();
        self.accepts(Change::Park(self.node()));
        self.accepts(Change::Drain(self.node(), reason.into()));
    }

    fn clear(&self) {
        self.bench.stop_slurmd();
        for reservation in self.reservations() {
            self.accepts(Change::DeleteReservation(reservation.name));
        }
        self.records().into_iter().for_each(|it| self.accepts(Change::DeleteNode(it.name)));
    }
}
