//! One Slurm cluster of a lab, as its administrator sees it from the controller.

use crate::script::quote;
use crate::{Host, Job, NodeRecord, Output, Reservation, wait_for, wait_until};

/// The lab's clusters, by their sections in clusters.ini.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    /// `cluster-a` on `ctla`, with the feature `main`. Nodes start here.
    Offline,
    /// `cluster-b` on `ctlb`, with `beamline1`, `beamline2` and `xyz`.
    Online,
    /// `cluster-c` on `ctlc`, with `overflow`. Only in a lab that asks for it.
    Spare,
}

impl Section {
    pub(crate) fn controller(self) -> &'static str {
        match self {
            Self::Offline => "ctla",
            Self::Online => "ctlb",
            Self::Spare => "ctlc",
        }
    }
}

/// A cluster. Its queries need the controller up: an error is never taken for an empty answer.
#[derive(Debug, Clone)]
pub struct Cluster {
    controller: Host,
}

impl Cluster {
    pub(crate) fn new(lab: &str, section: Section) -> Self {
        Self { controller: Host::new(lab, section.controller()) }
    }

    /// The host of slurmctld, where plain Slurm commands reach this cluster.
    pub fn controller(&self) -> &Host {
        &self.controller
    }

    /// Runs scontrol with these shell words, and returns its output. Times print as epoch seconds.
    #[track_caller]
    pub fn scontrol(&self, arguments: &str) -> String {
        self.try_scontrol(arguments).ok()
    }

    fn try_scontrol(&self, arguments: &str) -> Output {
        self.controller.run(&format!("SLURM_TIME_FORMAT=%s scontrol {arguments}"))
    }

    /// The node's record, parked or not, if the cluster has one.
    #[track_caller]
    pub fn find_node(&self, node: &str) -> Option<NodeRecord> {
        let output = self.try_scontrol(&format!("-F show node {node}"));
        if output.stdout == format!("Node {node} not found") {
            return None;
        }
        Some(NodeRecord::parse(&output.ok()))
    }

    /// Every record that is not parked.
    #[track_caller]
    pub fn nodes(&self) -> Vec<NodeRecord> {
        let text = self.scontrol("show nodes");
        text.split("\n\n").filter(|it| it.starts_with("NodeName=")).map(NodeRecord::parse).collect()
    }

    /// The node's record, which must exist.
    #[track_caller]
    pub fn node(&self, node: &str) -> NodeRecord {
        let Some(record) = self.find_node(node) else {
            panic!("{} has no record of {node}", self.controller.name());
        };
        record
    }

    /// Waits until the node has a record of which `condition` holds. `what` is an adjective.
    #[track_caller]
    pub fn wait_node(
        &self,
        node: &str,
        what: &str,
        condition: impl Fn(&NodeRecord) -> bool,
    ) -> NodeRecord {
        let what = format!("{node} to be {what} on {}", self.controller.name());
        wait_for(&what, || self.find_node(node).filter(&condition))
    }

    /// Waits until the node is up here, and neither drained nor held by its agent.
    #[track_caller]
    pub fn wait_open(&self, node: &str) -> NodeRecord {
        let hold = format!("flurm-opening-{node}");
        let is_held = || self.reservations().iter().any(|it| it.name == hold);
        self.wait_node(node, "open", |record| record.is_open() && !is_held())
    }

    /// Waits until the cluster has no record of the node.
    #[track_caller]
    pub fn wait_gone(&self, node: &str) {
        let what = format!("{} to forget {node}", self.controller.name());
        wait_until(&what, || self.find_node(node).is_none());
    }

    /// Every reservation.
    #[track_caller]
    pub fn reservations(&self) -> Vec<Reservation> {
        Reservation::parse_all(&self.scontrol("show reservations"))
    }

    /// The one reservation that there must be.
    #[track_caller]
    pub fn only_reservation(&self) -> Reservation {
        let mut all = self.reservations();
        assert_eq!(all.len(), 1, "reservations on {}: {all:?}", self.controller.name());
        all.remove(0)
    }

    /// Waits until there is no reservation.
    #[track_caller]
    pub fn wait_no_reservations(&self) {
        let what = format!("the reservations on {} to go", self.controller.name());
        wait_until(&what, || self.reservations().is_empty());
    }

    /// Makes a reservation for root with plain scontrol. `terms` has its nodes and times.
    #[track_caller]
    pub fn reserve(&self, name: &str, terms: &str) {
        let name = quote(name);
        self.scontrol(&format!("create reservation reservationname={name} users=root {terms}"));
    }

    /// Deletes a reservation.
    #[track_caller]
    pub fn delete_reservation(&self, name: &str) {
        self.scontrol(&format!("delete reservationname={}", quote(name)));
    }

    /// Submits a shell script as alice, with these sbatch options. The time limit is 10 minutes
    /// unless they set one, and the job is never requeued, so that killing it cannot go unseen.
    /// With `--reboot`, which Slurm allows only to administrators, the job is root's.
    #[track_caller]
    pub fn submit(&self, options: &str, script: &str) -> Job {
        Job::submit(&self.controller, options, script)
    }

    /// Starts a job that runs until [`Job::release`], and waits until its script is running.
    #[track_caller]
    pub fn occupy(&self, options: &str) -> Job {
        Job::occupy(&self.controller, options)
    }

    /// Kills slurmctld with SIGKILL, which loses up to 5 s of its state.
    #[track_caller]
    pub fn kill_controller(&self) {
        self.controller.ok("kill -9 $(systemctl show --value -p MainPID slurmctld | grep -vx 0)");
        self.controller.wait_ok("systemctl is-failed slurmctld");
    }

    /// Stops slurmctld in good order.
    #[track_caller]
    pub fn stop_controller(&self) {
        self.controller.ok("systemctl stop slurmctld");
    }

    /// Starts slurmctld, and waits until it answers.
    #[track_caller]
    pub fn start_controller(&self) {
        self.controller.ok("systemctl reset-failed slurmctld; systemctl start slurmctld");
        self.controller.wait_ok("scontrol ping");
    }
}
