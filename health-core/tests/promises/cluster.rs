//! Kubernetes, a disk and slurmctld, as the lab shows them to behave, a second at a time.

use health_core::{Action, Container, Ledger, Mending, Node, NodeRef, Pod, PodRef, Status};

pub const NODES: usize = 5;
/// The last node is part of the control plane.
pub const CONTROL_PLANE: usize = NODES - 1;
const NOT_READY_SECONDS: u64 = 50;
const START_SECONDS: u64 = 3;
const POWER_OFF_SECONDS: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    Up,
    NoKubelet,
    Partitioned,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disk {
    Exclusive,
    Shared,
    /// Shared, and each slurmctld that starts has taken the state out of the others' reach.
    Guarded,
    /// Only the first node has it.
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ailment {
    None,
    /// It answers everything, but late.
    Slow,
    Stopped,
    /// Its munged has stopped.
    Deaf,
    /// It waits for its disk, and survives SIGKILL.
    Stalled,
    /// It has executed itself anew, and answers nothing until it has loaded its state.
    Reconfiguring,
    /// The same, and it computes all the while.
    LoadingBusily,
    /// Its guard has stopped it, because the disk stalls.
    Paused,
    /// All its threads wait for a lock whose holder sleeps.
    Crowded,
    Exited,
}

#[derive(Debug)]
pub struct SimNode {
    pub machine: Machine,
    pub object: Node,
    pub registered: bool,
    heard_at: u64,
}

#[derive(Debug)]
pub struct Process {
    pub pod_uid: String,
    pub node: usize,
    pub ailment: Ailment,
    pub answers_from: u64,
    pub has_disk: bool,
}

impl Process {
    pub fn name(&self) -> String {
        format!("{}:{}", self.pod_uid, self.answers_from)
    }
}

#[derive(Debug)]
pub struct Cluster {
    pub time: u64,
    pub disk: Disk,
    /// That of the exclusive disk.
    pub driver: &'static str,
    pub allows_exec: bool,
    pub service_needs_ready: bool,
    pub nodes: Vec<SimNode>,
    pub pod: Option<Pod>,
    pub processes: Vec<Process>,
    pub attached_to: Option<usize>,
    /// The name, the node and the time of success.
    pub jobs: Vec<(String, usize, u64)>,
    pub status: Status,
    pub ledger: Ledger,
    pub reset_requested: bool,
    pub switchover_requested: bool,
    pub ledger_is_writable: bool,
    /// Whether the node that has the exclusive disk has been made to give it up.
    pub disk_released: bool,
    pub never_detaches: bool,
    pub crash_on_start: bool,
    /// Whether slurmctld is its container's first process, which no signal from inside can kill.
    pub runs_as_init: bool,
    pub api_down_until: u64,
    pub pods_created: usize,
    kill_at: u64,
    restart_at: u64,
}

pub fn index(name: &str) -> usize {
    name.len() - 1
}

impl Cluster {
    pub fn new(disk: Disk, service_needs_ready: bool) -> Self {
        let node = |index: usize| SimNode {
            machine: Machine::Up,
            object: Node {
                id: NodeRef { name: "n".repeat(index + 1), uid: index.to_string() },
                ready: true,
                control_plane: index == CONTROL_PLANE,
                ..Node::default()
            },
            registered: true,
            heard_at: 0,
        };
        Self {
            time: 0,
            disk,
            driver: "disk",
            allows_exec: true,
            service_needs_ready,
            nodes: (0..NODES).map(node).collect(),
            pod: None,
            processes: Vec::new(),
            attached_to: None,
            jobs: Vec::new(),
            status: Status::default(),
            ledger: Ledger::default(),
            reset_requested: false,
            switchover_requested: false,
            ledger_is_writable: true,
            disk_released: false,
            never_detaches: false,
            crash_on_start: false,
            runs_as_init: false,
            api_down_until: 0,
            pods_created: 0,
            kill_at: 0,
            restart_at: 0,
        }
    }

    pub fn api_is_up(&self) -> bool {
        self.time >= self.api_down_until
    }

    pub fn host(&self) -> Option<usize> {
        self.pod.as_ref()?.node.as_deref().map(index)
    }

    /// The present pod's slurmctld.
    pub fn process(&self) -> Option<&Process> {
        let pod = self.pod.as_ref()?;
        self.processes.iter().find(|process| process.pod_uid == pod.id.uid)
    }

    /// The same, if packets reach it and it has started.
    pub fn reachable_process(&self) -> Option<&Process> {
        self.process().filter(|process| {
            self.time >= process.answers_from
                && self.nodes[process.node].machine != Machine::Partitioned
        })
    }

    pub fn is_in_service(&self) -> bool {
        !self.service_needs_ready || self.pod.as_ref().is_some_and(|pod| pod.ready)
    }

    pub fn serves(&self) -> bool {
        let works = |process: &Process| matches!(process.ailment, Ailment::None | Ailment::Slow);
        self.is_in_service() && self.reachable_process().is_some_and(works)
    }

    pub fn takes_pods(&self, node: usize) -> bool {
        let SimNode { object, registered, .. } = &self.nodes[node];
        let has_disk = self.disk != Disk::Local || node == 0;
        *registered && object.ready && object.taints.is_empty() && has_disk
    }

    pub fn afflict(&mut self, ailment: Ailment) {
        self.processes.iter_mut().for_each(|process| process.ailment = ailment);
        self.processes.retain(|process| process.ailment != Ailment::Exited);
    }

    pub fn set_machine(&mut self, index: usize, machine: Machine) {
        let node = &mut self.nodes[index];
        node.machine = machine;
        if machine == Machine::Off {
            self.processes.retain(|process| process.node != index);
        } else if machine == Machine::Up && !node.registered {
            let id = NodeRef { uid: format!("{index}-{}", self.time), ..node.object.id.clone() };
            (node.object, node.registered) = (Node { id, ..Node::default() }, true);
        }
    }

    pub fn terminate(&mut self, grace_seconds: u32) {
        if let Some(pod) = self.pod.as_mut().filter(|pod| pod.terminating.is_none()) {
            pod.terminating = Some(grace_seconds);
            self.kill_at = self.time + u64::from(grace_seconds);
        }
    }

    pub fn apply(&mut self, action: &Action) {
        match action {
            Action::WriteJournal(journal, _) => self.status.journal = journal.clone(),
            Action::WriteLedger(ledger, _) => self.ledger = ledger.clone(),
            Action::ConsumeReset => self.reset_requested = false,
            Action::ConsumeSwitchover(_) => self.switchover_requested = false,
            Action::MendState(_) => {
                self.pod.iter_mut().for_each(|pod| pod.mending = Mending::Ended)
            }
            Action::ReleaseVolume { node, .. } => {
                self.disk_released |= self.attached_to == Some(index(&node.name))
            }
            Action::DeletePod { pod, .. } if self.pod.as_ref().is_none_or(|p| p.id != *pod) => {}
            Action::DeletePod { grace_seconds: 0, .. } => self.pod = None,
            Action::DeletePod { grace_seconds, .. } => self.terminate(*grace_seconds),
            Action::EndProcess { process, .. } => self.end(process),
            Action::Taint(node, taint) => self.edit(node, |node| node.object.taints.push(*taint)),
            Action::Untaint(node, taint) => {
                self.edit(node, |node| node.object.taints.retain(|old| old != taint));
            }
            Action::StartPowerOffJob { job, node, .. } => {
                self.jobs.push((job.clone(), index(&node.name), self.time + POWER_OFF_SECONDS));
            }
            Action::HandOverNode(node, conditions) => self.edit(node, |node| {
                node.object.handed_over = true;
                node.object.true_conditions.extend(conditions.iter().map(|each| each.kind.clone()));
            }),
            Action::DeleteNode(node) => self.edit(node, |node| node.registered = false),
        }
    }

    fn end(&mut self, name: &str) {
        let ends = self.process().is_some_and(|process| {
            let reached = self.nodes[process.node].machine == Machine::Up;
            reached && process.name() == name && process.ailment != Ailment::Stalled
        });
        if ends && !self.runs_as_init {
            self.processes.retain(|process| process.name() != name);
            // The kubelet starts the container again at once.
            self.pod.iter_mut().for_each(|pod| pod.container = Container::Waiting);
        }
    }

    fn edit(&mut self, id: &NodeRef, change: impl FnOnce(&mut SimNode)) {
        self.nodes.iter_mut().find(|node| node.object.id == *id).map(change);
    }

    pub fn tick(&mut self) {
        self.time += 1;
        for (_, node, done_at) in self.jobs.clone() {
            if done_at == self.time {
                self.set_machine(node, Machine::Off);
            }
        }
        if self.api_is_up() {
            (0..NODES).for_each(|node| self.heartbeat(node));
            self.schedule();
            self.move_disk();
            self.run_kubelets();
        }
    }

    fn heartbeat(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        if node.machine == Machine::Up && self.time >= node.heard_at + 10 - index as u64 % 2 {
            (node.heard_at, node.object.lease) = (self.time, Some(self.time.to_string()));
        }
        node.object.ready = self.time < node.heard_at + NOT_READY_SECONDS;
    }

    fn schedule(&mut self) {
        if self.host().is_some_and(|host| !self.nodes[host].registered) {
            self.pod = None;
        }
        let mut choices = (0..NODES).map(|offset| (self.pods_created / 2 + offset) % NODES);
        let choice = choices.find(|&node| self.takes_pods(node));
        let pod = self.pod.get_or_insert_with(|| {
            self.pods_created += 1;
            Pod {
                id: PodRef { name: "ctld-0".into(), uid: self.pods_created.to_string() },
                stateful_set: Some("ctld".into()),
                revision: Some("1".into()),
                grace_seconds: 30,
                high_priority: true,
                has_liveness_probe: true,
                ..Pod::default()
            }
        });
        if pod.node.is_none() {
            pod.node = choice.map(|node| self.nodes[node].object.id.name.clone());
        }
        pod.ready &= pod.node.as_ref().is_some_and(|name| self.nodes[index(name)].object.ready);
    }

    fn move_disk(&mut self) {
        if self.disk != Disk::Exclusive {
            return;
        }
        if let Some(old) = self.attached_to.filter(|&old| Some(old) != self.host()) {
            let node = &self.nodes[old];
            let unmounted =
                node.machine == Machine::Up && self.processes.iter().all(|each| each.node != old);
            if (unmounted || !node.registered || self.disk_released) && !self.never_detaches {
                (self.attached_to, self.disk_released) = (None, false);
                self.processes.iter_mut().for_each(|process| process.has_disk = false);
            }
        } else {
            self.attached_to = self.host();
        }
    }

    fn run_kubelets(&mut self) {
        let wanted =
            self.pod.as_ref().filter(|pod| pod.terminating.is_none() || self.time < self.kill_at);
        let wanted = wanted.map(|pod| pod.id.uid.clone());
        self.processes.retain(|process| {
            Some(&process.pod_uid) == wanted.as_ref()
                || self.nodes[process.node].machine != Machine::Up
                || process.ailment == Ailment::Stalled && process.has_disk
        });

        let Some(host) = self.host().filter(|&host| self.nodes[host].machine == Machine::Up) else {
            return;
        };
        let running = self.process().is_some();
        let Some(pod) = &mut self.pod else { return };
        pod.ready = running;
        if running {
        } else if pod.terminating.is_some() {
            self.pod = None;
        } else if matches!(pod.container, Container::Running(_)) {
            (pod.container, self.restart_at) = (Container::Exited, self.time + 20);
        } else if self.disk == Disk::Exclusive && self.attached_to != Some(host) {
        } else if pod.container == Container::Waiting || self.time >= self.restart_at {
            pod.container = Container::Running(self.time.to_string());
            if self.disk == Disk::Guarded {
                self.processes.iter_mut().for_each(|process| process.has_disk = false);
            }
            self.processes.extend((!self.crash_on_start).then(|| Process {
                pod_uid: pod.id.uid.clone(),
                node: host,
                ailment: Ailment::None,
                answers_from: self.time + START_SECONDS,
                has_disk: true,
            }));
        }
    }
}
