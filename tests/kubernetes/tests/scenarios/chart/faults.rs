//! One story for every fault of a node on a shared volume, told with and without the guard.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use kubernetes_lab::{Pod, Site, wait_for, wait_until};
use rustix::process::Signal;

use super::install::{Installed, POD, text};
use super::jobs::{Receipts, reported_lost};
use super::writers::{Process, Writers};

const REPORT_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The node still reaches the disk.
    Partition,
    DeadKubelet,
    DeadNode,
    /// The node stops with `job_state.new` open, and wakes after the takeover.
    FrozenMidSave,
    /// Only slurmctld, by SIGKILL.
    Crash,
    /// Only slurmctld, by SIGSTOP.
    Hang,
    DeletedPod,
}

#[derive(Debug, PartialEq)]
pub enum Violation {
    TwoWriters,
    LostUnreported(BTreeSet<u64>),
    Reused(BTreeSet<u64>),
}

pub struct Story<'a> {
    site: &'a Site,
    pod: &'static str,
    guarded: bool,
    pub writers: Writers,
    pub receipts: Receipts,
    reported: std::sync::Mutex<BTreeSet<u64>>,
}

impl<'a> Story<'a> {
    pub fn guarded(site: &'a Installed) -> Self {
        Self::with_guard(site, POD, text(&site.claim()["spec"]["volumeName"]))
    }

    pub fn with_guard(site: &'a Site, pod: &'static str, volume: String) -> Self {
        let writers = Writers::watch(volume, "/run/slurmctld-guard/state");
        let (receipts, reported) = Default::default();
        Self { site, pod, guarded: true, writers, receipts, reported }
    }

    /// The lab's plain Slurm. The controller would refuse to fail it over, so the story does.
    pub fn unguarded(site: &'a Site) -> Self {
        let writers = Writers::watch(site.state_volume(), "/state/slurm");
        let (receipts, reported) = Default::default();
        Self { site, pod: "ctld-0", guarded: false, writers, receipts, reported }
    }

    /// Injects the fault just after some submissions, sees Slurm recover, and repairs the node.
    /// Gives all jobs lost so far.
    pub fn tell(&self, fault: Fault) -> Result<BTreeSet<u64>, Violation> {
        let site = self.site;
        let old = self.await_calm();
        let slurmctld = self.writers.now()[0];
        self.receipts.submit(site, 5);
        let frozen = self.inject(fault, &old, slurmctld);

        // A slurmctld that serves is never touched by the controller, but a person may lose patience.
        let by_hand = !self.guarded || fault == Fault::DeadKubelet;
        if by_hand {
            site.lab().kubectl(&["cordon", &old.node], "").unwrap();
            site.kubectl(&["delete", "pod", self.pod, "--force", "--wait=false"]).unwrap();
        }
        wait_until("another slurmctld runs", || {
            let other = self.writers.now().iter().any(|process| *process != slurmctld);
            other
                && site.pod(self.pod).is_some_and(|pod| pod.ready && pod.container != old.container)
        });
        wait_until("the new slurmctld takes jobs", || !self.receipts.submit(site, 3).is_empty());

        self.repair(fault, &old, &frozen);
        if by_hand {
            site.lab().kubectl(&["uncordon", &old.node], "").unwrap();
        }
        if self.writers.saw_two() {
            return Err(Violation::TwoWriters);
        }
        wait_until("the old slurmctld has ended", || {
            !self.writers.running("slurmctld").contains(&slurmctld)
        });
        self.verdict()
    }

    /// Restarts slurmctld, so that the verdict is on what the disk holds.
    pub fn conclude(&self) -> Result<BTreeSet<u64>, Violation> {
        self.tell(Fault::Crash)
    }

    /// All ids that the status has ever named.
    pub fn reported(&self) -> BTreeSet<u64> {
        let mut reported = self.reported.lock().unwrap();
        reported.extend(reported_lost(self.site));
        reported.clone()
    }

    fn verdict(&self) -> Result<BTreeSet<u64>, Violation> {
        let missing = self.receipts.missing(self.site);
        // The report comes with a later probe. Without a guard, none ever will.
        let give_up = Instant::now() + REPORT_PATIENCE;
        while self.guarded && !missing.is_subset(&self.reported()) && Instant::now() < give_up {
            thread::sleep(Duration::from_millis(400));
        }
        let (unreported, reused) = (&missing - &self.reported(), self.receipts.reused());
        if self.writers.saw_two() {
            Err(Violation::TwoWriters)
        } else if !unreported.is_empty() {
            Err(Violation::LostUnreported(unreported))
        } else if !reused.is_empty() {
            Err(Violation::Reused(reused))
        } else {
            Ok(missing)
        }
    }

    fn await_calm(&self) -> Pod {
        wait_until("one slurmctld serves", || self.writers.now().len() == 1 && self.site.serves());
        if self.guarded {
            self.await_guard_seen();
            self.site.await_healthy();
            if !self.site.nodes().is_empty() {
                self.site.await_condition("FailoverReady", "Ready");
            }
        }
        wait_for("the pod is ready", || self.site.pod(self.pod).filter(|pod| pod.ready))
    }

    /// Until the status has the report of the guard that now runs.
    fn await_guard_seen(&self) {
        wait_until("the controller has heard from this guard", || {
            let term = &self.site.status()["probes"]["guard"]["term"];
            let is_current = |process: &Process| {
                self.writers.state_of(process).ends_with(format!("state.{term}"))
            };
            !self.guarded || self.writers.now().iter().any(is_current)
        });
    }

    /// Gives the processes that it has frozen.
    fn inject(&self, fault: Fault, pod: &Pod, slurmctld: Process) -> Vec<Process> {
        let lab = self.site.lab();
        match fault {
            Fault::Partition => lab.partition(&pod.node),
            Fault::DeadKubelet => lab.kill_kubelet(&pod.node),
            Fault::DeadNode => lab.kill_node(&pod.node),
            Fault::Crash => slurmctld.signal(Signal::KILL),
            Fault::Hang => slurmctld.signal(Signal::STOP),
            Fault::DeletedPod => {
                self.site.kubectl(&["delete", "pod", self.pod, "--wait=false"]).unwrap();
            }
            Fault::FrozenMidSave => {
                self.stop_mid_save(slurmctld);
                let guards = self.writers.running("slurmctld-guard");
                guards.iter().for_each(|guard| guard.signal(Signal::STOP));
                lab.partition(&pod.node);
                return [vec![slurmctld], guards].concat();
            }
        }
        Vec::new()
    }

    fn stop_mid_save(&self, slurmctld: Process) {
        let draft = self.writers.state_of(&slurmctld).join("job_state.new");
        wait_until("slurmctld is caught saving", || {
            self.receipts.submit(self.site, 2);
            let give_up = Instant::now() + Duration::from_secs(6);
            while !draft.exists() && Instant::now() < give_up {
                thread::sleep(Duration::from_micros(200));
            }
            slurmctld.stop();
            let caught = slurmctld.has_open("job_state.new");
            if !caught {
                slurmctld.signal(Signal::CONT);
            }
            caught
        });
    }

    fn repair(&self, fault: Fault, pod: &Pod, frozen: &[Process]) {
        // The worst order: slurmctld finishes its save before its guard can stop it.
        for process in frozen {
            process.signal(Signal::CONT);
            wait_until("the old save has ended", || !process.has_open("job_state.new"));
        }
        let lab = self.site.lab();
        match fault {
            Fault::Partition | Fault::FrozenMidSave => lab.heal(&pod.node),
            Fault::DeadKubelet => lab.start_kubelet(&pod.node),
            Fault::DeadNode => lab.start_node(&pod.node),
            Fault::Crash | Fault::Hang | Fault::DeletedPod => {}
        }
    }
}
