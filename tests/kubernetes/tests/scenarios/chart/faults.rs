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
    Switchover,
    /// No fault at all: slurmctld is silent for twice the time that it takes to find a hang.
    SlowReconfigure,
}

/// What keeps a second slurmctld out.
#[derive(Clone, Copy, PartialEq)]
enum Fence {
    Guard,
    ExclusiveDisk,
    None,
}

#[derive(Debug, PartialEq)]
pub enum Violation {
    TwoWriters,
    /// With neither the guard nor the controller, nothing mends what a power cut has emptied.
    CrashLoop,
    LostUnreported(BTreeSet<u64>),
    /// Named or not.
    LostUnderTheGuard(BTreeSet<u64>),
    Reused(BTreeSet<u64>),
    /// The controller has restarted slurmctld this often, which is more than the fault called for.
    Restarts(usize),
}

pub struct Story<'a> {
    site: &'a Site,
    pod: &'static str,
    fence: Fence,
    state: &'static str,
    pub writers: Writers,
    pub receipts: Receipts,
    /// The jobs that are to start soon after a fault. They leave the queue, so have no receipt.
    pub due_soon: std::sync::Mutex<BTreeSet<u64>>,
    reported: std::sync::Mutex<BTreeSet<u64>>,
}

impl<'a> Story<'a> {
    pub fn guarded(site: &'a Installed) -> Self {
        Self::with_guard(site, POD, text(&site.claim()["spec"]["volumeName"]))
    }

    pub fn with_guard(site: &'a Site, pod: &'static str, volume: String) -> Self {
        Self::new(site, pod, volume, Fence::Guard, "/run/slurmctld-guard/state")
    }

    /// An operator's pod, with no guard.
    pub fn on_exclusive_disk(site: &'a Site, state: &'static str) -> Self {
        Self::new(site, "ctld-0", site.state_volume(), Fence::ExclusiveDisk, state)
    }

    /// The lab's plain Slurm. The controller would refuse to fail it over, so the story does.
    pub fn unguarded(site: &'a Site) -> Self {
        Self::new(site, "ctld-0", site.state_volume(), Fence::None, "/state/slurm")
    }

    fn new(
        site: &'a Site,
        pod: &'static str,
        volume: String,
        fence: Fence,
        state: &'static str,
    ) -> Self {
        let writers = Writers::watch(volume, state);
        let (receipts, due_soon, reported) = Default::default();
        Self { site, pod, fence, state, writers, receipts, due_soon, reported }
    }

    /// Injects the fault just after some submissions, sees Slurm recover, and repairs the node.
    /// Gives all jobs lost so far.
    pub fn tell(&self, fault: Fault) -> Result<BTreeSet<u64>, Violation> {
        let site = self.site;
        let old = self.await_calm();
        let slurmctld = self.writers.now()[0];
        let restarts = site.restarts();
        if fault == Fault::SlowReconfigure {
            site.while_reconfiguring(&old, self.state, || thread::sleep(Duration::from_secs(20)));
            return self.check_restarts(restarts, 0).and_then(|()| self.verdict());
        }
        // If this one's script were left empty, its launch would end the next slurmctld.
        let due_soon = format!("soon-{}", self.receipts.count());
        let options = "--begin=now+10 --output=/dev/null --wrap='echo job-'";
        self.receipts.submit(site, 5);
        let id = site.client(&format!("timeout 20 sbatch --parsable {options} -J {due_soon}"));
        self.due_soon.lock().unwrap().extend(id.ok().and_then(|id| id.parse::<u64>().ok()));
        if self.fence == Fence::ExclusiveDisk {
            // Only the guard can name a job that Slurm has not saved.
            site.await_saved(&due_soon);
        }
        let frozen = self.inject(fault, &old, slurmctld);

        // A slurmctld that serves is never touched by the controller, but a person may lose patience.
        let by_hand = self.fence == Fence::None || fault == Fault::DeadKubelet;
        if by_hand {
            site.lab().kubectl(&["cordon", &old.node], "").unwrap();
            site.kubectl(&["delete", "pod", self.pod, "--force", "--wait=false"]).unwrap();
        }
        // A wait of its own: without the guard a restart may follow, which takes as long again.
        if !matches!(fault, Fault::Crash | Fault::Hang) {
            wait_until("another pod has a container", || {
                site.pod(self.pod)
                    .is_some_and(|pod| pod.uid != old.uid && !pod.container.is_empty())
            });
        }
        wait_for("another slurmctld runs", || {
            let pod = site.pod(self.pod)?;
            if self.fence == Fence::None && pod.restarts >= 2 {
                return Some(Err(Violation::CrashLoop));
            }
            let other = self.writers.now().iter().any(|process| *process != slurmctld);
            (other && pod.ready).then_some(Ok(()))
        })?;
        if self.fence == Fence::ExclusiveDisk {
            // Until then it may exit at a launch, with jobs unsaved that only the guard could name.
            wait_until("the emptied jobs are mended", || self.is_mended());
        }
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
        let planned = matches!(fault, Fault::DeletedPod | Fault::Switchover);
        if self.fence != Fence::None {
            // Without the guard, one restart may follow a failover onto emptied files.
            let unmended = fault == Fault::DeadNode && self.fence == Fence::ExclusiveDisk;
            self.check_restarts(restarts, usize::from(!planned) + usize::from(unmended))?;
        }
        self.verdict()
    }

    /// Like [`Self::tell`], but a guard must have kept every job that Slurm acknowledged.
    pub fn tell_durably(&self, fault: Fault) -> Result<BTreeSet<u64>, Violation> {
        match self.tell(fault)? {
            lost if self.fence == Fence::Guard && !lost.is_empty() => {
                Err(Violation::LostUnderTheGuard(lost))
            }
            lost => Ok(lost),
        }
    }

    fn check_restarts(&self, before: usize, allowed: usize) -> Result<(), Violation> {
        self.await_calm();
        let made = self.site.restarts().saturating_sub(before);
        if made > allowed { Err(Violation::Restarts(made)) } else { Ok(()) }
    }

    fn is_mended(&self) -> bool {
        let script = format!("find {}/ -path '*/hash.*' -type f -empty", self.state);
        let empty = self.site.pod(self.pod).map(|pod| self.site.exec_on_node(&pod, &script));
        empty == Some(Ok(String::new()))
    }

    /// The jobs whose script is no longer the one that was submitted.
    fn emptied(&self) -> BTreeSet<u64> {
        let script =
            format!("cd {}; grep -Ls 'echo job-\\|sleep' hash.*/job.*/script || true", self.state);
        let files = wait_for("the state is searched", || {
            self.site.exec_on_node(&self.site.pod(self.pod)?, &script).ok()
        });
        files.lines().filter_map(|file| file.split(['.', '/']).nth(3)?.parse().ok()).collect()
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
        let mut missing = self.receipts.missing(self.site);
        if self.fence == Fence::ExclusiveDisk {
            missing.extend(self.emptied());
        }
        // The report comes with a later probe. Without a controller, none ever will.
        let give_up = Instant::now() + REPORT_PATIENCE;
        while self.fence != Fence::None
            && !missing.is_subset(&self.reported())
            && Instant::now() < give_up
        {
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
        if self.fence != Fence::None {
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
            self.fence != Fence::Guard || self.writers.now().iter().any(is_current)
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
            Fault::Switchover => self.site.request_switchover(),
            Fault::SlowReconfigure => {}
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
        // The worst order: slurmctld gets as far with its save as it can before its guard stops it.
        for process in frozen {
            process.signal(Signal::CONT);
            wait_until("the old save has ended, or waits for its guard", || {
                !process.has_open("job_state.new") || process.awaits_guard()
            });
        }
        let lab = self.site.lab();
        match fault {
            Fault::Partition | Fault::FrozenMidSave => lab.heal(&pod.node),
            Fault::DeadKubelet => lab.start_kubelet(&pod.node),
            Fault::DeadNode => lab.start_node(&pod.node),
            _ => {}
        }
    }
}
