//! The promises, judged by what is true in the simulation and not by what the controller believes.

use std::collections::BTreeMap;

use health_core::{Action, Decision, Fault, NodeRef, PodRef, Remediation, Spec, Step, Taint};

use crate::cluster::{Ailment, Cluster, Disk, Machine, index};
use crate::replica::{PROBE_SECONDS, SLOW_ANSWER_SECONDS};

/// What has been done since the last manual reset.
#[derive(Default)]
pub struct Audit {
    /// How long clients have been served, and how long promptly.
    served: (u64, u64),
    deleted: BTreeMap<String, u64>,
    removed: Vec<(NodeRef, u64)>,
}

fn is_switchover(pod: &PodRef, cluster: &Cluster) -> bool {
    cluster.status.journal.failover.iter().any(|it| it.pod == *pod && it.fault == Fault::Requested)
}

impl Audit {
    pub fn removals(&self) -> usize {
        self.removed.len()
    }

    pub fn check_state(&mut self, cluster: &Cluster) {
        let writers = cluster.processes.iter().filter(|process| process.has_disk);
        assert!(writers.count() <= 1, "promise 1: two writers in {cluster:?}");

        let prompt = cluster.process().is_some_and(|process| process.ailment == Ailment::None);
        self.served = match cluster.serves() {
            true => (self.served.0 + 1, if prompt { self.served.1 + 1 } else { 0 }),
            false => (0, 0),
        };
    }

    pub fn check_decision(&mut self, decision: &Decision, spec: &Spec, cluster: &Cluster) {
        if let Step::Wait(wait) = &decision.recovery {
            let said = cluster.status.condition("Remediating").map(|each| each.message.clone());
            assert_eq!(said, Some(wait.to_string()), "promise 5");
        }
        let Some(action) = decision.action() else { return };
        match action {
            Action::WriteJournal(..)
            | Action::WriteLedger(..)
            | Action::ConsumeReset
            | Action::ConsumeSwitchover(_) => return,
            Action::DeletePod { pod, grace_seconds } if is_switchover(pod, cluster) => {
                assert_eq!(*grace_seconds, 30, "promise 3: the pod's own time to save");
            }
            // The pod is going anyway, and this lets it save.
            Action::EndProcess { .. } if cluster.pod.iter().any(|it| it.terminating.is_some()) => {}
            Action::DeletePod { pod, grace_seconds } => {
                self.check_delete(pod, *grace_seconds, spec, cluster);
            }
            Action::EndProcess { process, .. } => self.check_end(process, spec, cluster),
            Action::StartPowerOffJob { .. } => self.check_unusable(cluster),
            Action::Taint(_, Taint::OutOfService) => unreachable!("it would hit the neighbours"),
            Action::ReleaseVolume { node, .. } => {
                assert_eq!(cluster.disk, Disk::Exclusive, "no other disk has to leave its node");
                assert_ne!(cluster.host(), Some(index(&node.name)), "promise 3: disk pulled");
            }
            Action::Taint(..) | Action::Untaint(..) | Action::MendState(_) => {}
            Action::HandOverNode(node, _) | Action::DeleteNode(node) => {
                self.check_removal(node, spec, cluster);
            }
        }
        let allowed = match action {
            Action::DeletePod { grace_seconds: 1.., .. }
            | Action::EndProcess { .. }
            | Action::MendState(_) => spec.remediation != Remediation::Observe,
            _ => spec.remediation == Remediation::Node,
        };
        assert!(allowed, "{action:?} in mode {:?}", spec.remediation);
    }

    /// A recovery can only be respected once a probe has had the time to see it.
    fn check_unusable(&self, cluster: &Cluster) {
        let (at_all, promptly) = self.served;
        let seen = promptly > PROBE_SECONDS || at_all > PROBE_SECONDS + SLOW_ANSWER_SECONDS;
        assert!(!seen, "promise 2: killing a slurmctld that serves, in {cluster:?}");
    }

    fn check_delete(&mut self, pod: &PodRef, grace_seconds: u32, spec: &Spec, cluster: &Cluster) {
        self.check_unusable(cluster);
        let could_save = cluster.process().is_some_and(|process| {
            cluster.nodes[process.node].machine == Machine::Up && self.served.1 > 1
        });
        assert!(grace_seconds > 0 || !could_save, "promise 3: no time to save in {cluster:?}");

        let journal = &cluster.status.journal;
        if journal.restarts.iter().all(|restart| restart.pod != *pod) {
            // A manual reset leaves only the failover that is under way.
            let failover = journal.failover.as_ref().map(|failover| &failover.pod);
            return assert_eq!(failover, Some(pod), "promise 4: unrecorded");
        }
        self.check_budget(&pod.uid, spec, cluster);
    }

    fn check_end(&mut self, process: &str, spec: &Spec, cluster: &Cluster) {
        self.check_unusable(cluster);
        assert!(spec.restarts.in_place);
        let restarts = &cluster.status.journal.restarts;
        let recorded = restarts.iter().find(|restart| restart.process.as_deref() == Some(process));
        assert!(recorded.is_some(), "promise 4: {process} is unrecorded");
        recorded.inspect(|restart| self.check_budget(&restart.pod.uid, spec, cluster));
    }

    /// A restart in place, and the delete that may follow it, count as one.
    fn check_budget(&mut self, pod_uid: &str, spec: &Spec, cluster: &Cluster) {
        let mut restarts = cluster.status.journal.restarts.iter();
        let decided = restarts.rfind(|restart| restart.pod.uid == pod_uid).map(|it| it.time);
        self.deleted.entry(format!("{pod_uid} {decided:?}")).or_insert(cluster.time);
        let window = spec.restarts.window.get().as_secs();
        let recent = self.deleted.values().filter(|&time| time + window > cluster.time).count();
        assert!(recent <= spec.restarts.limit as usize, "promise 4: {recent} restarts");
    }

    fn check_removal(&mut self, node: &NodeRef, spec: &Spec, cluster: &Cluster) {
        assert_ne!(cluster.disk, Disk::Local, "promise 3: the only copy of the state");
        assert_ne!(cluster.host(), Some(index(&node.name)), "promise 1: no fence for its deletion");
        let spared = cluster.nodes[index(&node.name)].object.control_plane;
        assert!(!spared, "promise 4: a control-plane node");
        assert!(cluster.ledger.open_nodes("slurm/health").any(|open| open == node), "promise 4");
        if self.removed.iter().all(|(old, _)| old != node) {
            self.removed.push((node.clone(), cluster.time));
        }
        assert!(
            self.removals() <= spec.nodes.max_removals as usize,
            "promise 4: {:?}",
            self.removed
        );
    }
}
