//! Three controllers in memory.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::time::Duration;

use super::{HOUR, of_nodes};
use crate::booking::{Amendment, BookingResult, Desk, Plan, Request, Requester};
use crate::config::{Cluster, Config};
use crate::fleet::tests::{Contents, NOW, asking, back, config, drained, minutes, parked, record};
use crate::fleet::{Booking, Fleet};
use crate::ports::{Clock, PortError, PortResult, Slurm};
use crate::slurm::{
    Change, Job, JobRun, NodeRecord, Partition, Reservation, Settings, StandIn, WaitingJob,
};
use crate::trigger::{Label, Trigger, labelled_return};
use crate::{NodeName, Timestamp, Zone, hostlist};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Refuses,
    LosesTheAnswer,
    /// This write and all after it fail, as if the command had been killed.
    Dies,
}

/// Three controllers that keep reservations, and on which no agent acts.
pub(crate) struct Site {
    pub(crate) config: Config,
    pub(crate) contents: RefCell<Contents>,
    pub(crate) jobs: Vec<Job>,
    /// The jobs that wait for xyz.
    pub(crate) queue: Vec<WaitingJob>,
    /// The accounting, if there is any.
    pub(crate) runs: Option<Vec<JobRun>>,
    pub(crate) now: Timestamp,
    pub(crate) release: &'static str,
    /// The cluster whose power saving also switches off drained nodes.
    pub(crate) saves_power: Option<&'static str>,
    pub(crate) requester: Requester,
    pub(crate) readings: Cell<usize>,
    pub(crate) writes: Cell<usize>,
    pub(crate) fault: Cell<Option<(usize, Fault)>>,
    /// A reservation that appears in offline just after the next write.
    pub(crate) rival: RefCell<Option<Reservation>>,
}

impl Site {
    /// Has the nodes n1 to n4 at home.
    pub(crate) fn new(toml: &str) -> Self {
        let nodes = (1..=4).map(|number| record(&format!("n{number}"), "main", "IDLE")).collect();
        Self {
            config: config(toml),
            contents: RefCell::new([(nodes, vec![]), (vec![], vec![]), (vec![], vec![])]),
            jobs: Vec::new(),
            queue: Vec::new(),
            runs: None,
            now: NOW,
            release: "24.11.5",
            saves_power: None,
            requester: Requester::new("root".into(), Vec::new()),
            readings: Cell::new(0),
            writes: Cell::new(0),
            fault: Cell::new(None),
            rival: RefCell::new(None),
        }
    }

    pub(crate) fn with_record(mut self, new: NodeRecord) -> Self {
        let records = &mut self.contents.get_mut()[0].0;
        records.retain(|it| it.name != new.name);
        records.push(new);
        self
    }

    pub(crate) fn with_reservation(mut self, reservation: Reservation) -> Self {
        self.contents.get_mut()[0].1.push(reservation);
        self
    }

    /// The node went to xyz an hour ago.
    pub(crate) fn with_loan(mut self, name: &str, end: i64) -> Self {
        let online = &mut self.contents.get_mut()[1];
        online.0.push(record(name, "xyz", "IDLE"));
        online.1.push(back(name, "main", end));
        self.with_record(parked(name, "main", "xyz", -60)).with_reservation(asking(
            name,
            "xyz",
            -60,
            Some(end),
        ))
    }

    pub(crate) fn with_job(mut self, name: &str, end: Option<i64>) -> Self {
        self.jobs.push(Job::new(1, vec![name.parse().unwrap()], end.map(minutes)));
        self
    }

    pub(crate) fn asked_by(self, name: &str, group: &str) -> Self {
        Self { requester: Requester::new(name.into(), vec![group.into()]), ..self }
    }

    pub(crate) fn at_desk(
        &self,
        act: impl FnOnce(Desk<'_>) -> BookingResult<Plan>,
    ) -> Result<Plan, String> {
        act(Desk::new(&self.config, &Zone::utc(), self, self, &self.requester))
            .map_err(|it| it.to_string())
    }

    /// The nodes that were booked.
    pub(crate) fn book(&self, request: &Request) -> Result<String, String> {
        let plan = self.at_desk(|desk| desk.book(request))?;
        Ok(hostlist::fold(plan.loans.iter().map(|(loan, _)| &loan.node)))
    }

    pub(crate) fn amend(&self, nodes: &str, amendment: Amendment) -> Result<Plan, String> {
        self.at_desk(|desk| desk.amend(&of_nodes(nodes), amendment))
    }

    pub(crate) fn reservations_now(&self) -> [Vec<Reservation>; 3] {
        self.contents.borrow().clone().map(|(_, reservations)| reservations)
    }

    /// Does at once what the agents would have by now, for loans to xyz.
    pub(crate) fn let_nodes_move(&mut self) {
        let ([home, online, _], now) = (self.contents.get_mut(), self.now);
        let due = |all: &[Reservation]| {
            let triggers = all.iter().filter_map(|it| Trigger::read(it, &self.config));
            Vec::from_iter(triggers.filter(|it| it.is_due(now)))
        };
        let open_in = |feature: &str, like: &NodeRecord| NodeRecord {
            slurmd_start: Some(now),
            gres: like.gres.clone(),
            ..record(like.name.as_str(), feature, "IDLE")
        };
        for back in due(&online.1) {
            let Some(at) = online.0.iter().position(|it| it.name == back.node && !it.is_busy())
            else {
                continue;
            };
            let visitor = online.0.remove(at);
            let own = home.0.iter_mut().find(|it| it.name == back.node).unwrap();
            *own = open_in("main", own);
            visitor.site_drain().into_iter().for_each(|it| *own = drained(own.clone(), it, 0));
            online.1.retain(|it| it.name != back.name);
        }
        for asking in due(&home.1) {
            let own = home.0.iter_mut().find(|it| it.name == asking.node).unwrap();
            if !own.is_closed() && !own.is_busy() {
                online.0.push(open_in("xyz", own));
                *own = NodeRecord {
                    gres: own.gres.clone(),
                    ..parked(own.name.as_str(), "main", "xyz", 0)
                };
                let (source, main) = ("online".parse().unwrap(), "main".parse().unwrap());
                let (times, label) = ((asking.end.unwrap(), now), Label::of_tagged(&asking));
                online.1.push(labelled_return(&source, &asking.node, &main, times, label.as_ref()));
            }
        }
    }

    /// Changes the record that a node is open on.
    pub(crate) fn edit(&mut self, node: &str, change: impl FnOnce(NodeRecord) -> NodeRecord) {
        let mut records = self.contents.get_mut().iter_mut().flat_map(|(records, _)| records);
        let record = records.find(|it| it.name.as_str() == node && !it.is_parked()).unwrap();
        *record = change(record.clone());
    }

    /// Each booking as `name nodes start..end`, in minutes from [`NOW`].
    pub(crate) fn bookings(&self) -> Vec<String> {
        let minute = |time: Timestamp| (time.epoch() - NOW.epoch()) / 60;
        let line = |it: Booking| {
            let (nodes, end) = (hostlist::fold(it.nodes()), minute(it.end().unwrap()));
            format!("{} {nodes} {}..{end}", it.name(), minute(it.start()))
        };
        Fleet::observe(&self.config, self, self, true).bookings().map(line).collect()
    }

    fn index(&self, cluster: &Cluster) -> usize {
        self.config.clusters().iter().position(|it| it == cluster).unwrap()
    }
}

fn clash(old: &Reservation, new: &Reservation) -> bool {
    let meets = old.holds(&new.nodes[0], &[], new.start, new.end, &Zone::utc());
    meets && !old.overlaps && !new.overlaps
}

impl Clock for Site {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn sleep(&self, _: Duration) {}
}

impl Slurm for Site {
    fn node(&self, cluster: &Cluster, node: &NodeName) -> PortResult<Option<NodeRecord>> {
        Ok(self.nodes(cluster)?.into_iter().find(|it| it.name == *node))
    }

    fn nodes(&self, cluster: &Cluster) -> PortResult<Vec<NodeRecord>> {
        self.readings.set(self.readings.get() + usize::from(self.index(cluster) == 0));
        Ok(self.contents.borrow()[self.index(cluster)].0.clone())
    }

    fn reservations(&self, cluster: &Cluster) -> PortResult<Vec<Reservation>> {
        Ok(self.contents.borrow()[self.index(cluster)].1.clone())
    }

    fn jobs(&self, _: &Cluster, _: Option<&NodeName>) -> PortResult<Vec<Job>> {
        Ok(self.jobs.clone())
    }

    fn partitions(&self, cluster: &Cluster) -> PortResult<Vec<Partition>> {
        Ok(cluster.features.iter().map(|it| Partition::new(it.to_string(), Some(HOUR))).collect())
    }

    fn settings(&self, cluster: &Cluster) -> PortResult<Settings> {
        let power = [("SuspendProgram", "off"), ("ResumeProgram", "on"), ("SuspendTime", "60 sec")];
        let power = power.into_iter().filter(|_| self.saves_power == Some(cluster.id.as_str()));
        let others =
            [("GresTypes", "gpu"), ("SLURM_VERSION", self.release), ("MaxNodeCount", "20")];
        let accounting = self.runs.iter().map(|_| ("AccountingStorageType", "slurmdbd"));
        Ok(power.chain(others).chain(accounting).collect())
    }

    fn job_runs(
        &self,
        _: &Cluster,
        _: &Settings,
        _: &[NodeName],
        _: Range<Timestamp>,
    ) -> PortResult<Vec<JobRun>> {
        Ok(self.runs.clone().unwrap())
    }

    fn waiting_jobs(&self, _: &Cluster, _: &str) -> PortResult<Vec<WaitingJob>> {
        Ok(self.queue.clone())
    }

    fn apply(&self, cluster: &Cluster, change: &Change) -> PortResult<()> {
        let count = self.writes.replace(self.writes.get() + 1);
        let outcome = match self.fault.get() {
            Some((at, Fault::Dies)) if at <= count => {
                return Err(PortError::Unreachable("down".into()));
            }
            Some((at, Fault::Refuses)) if at == count => {
                return Err(PortError::Refused("no".into()));
            }
            Some((at, Fault::LosesTheAnswer)) if at == count => {
                Err(PortError::MaybeApplied("timed out".into()))
            }
            _ => Ok(()),
        };
        let mut contents = self.contents.borrow_mut();
        let (records, all) = &mut contents[self.index(cluster)];
        let position = |name: &String| all.iter().position(|it| it.name == *name).unwrap();
        match change {
            Change::DeleteReservation(name)
            | Change::MoveReservation(name, _)
            | Change::SetReservationEnd(name, _)
            | Change::SetReservationComment(name, _)
                if all.iter().all(|it| it.name != *name) =>
            {
                return Err(PortError::Refused("Requested reservation is invalid".into()));
            }
            Change::CreateReservation(new) => {
                if all.iter().any(|it| it.name == new.name || clash(it, new)) {
                    return Err(PortError::Refused("Requested nodes are busy".into()));
                }
                let comment = new.comment.clone().filter(|_| self.release != "22.05.8");
                all.push(Reservation { comment, ..new.clone() });
            }
            Change::SetReservationComment(name, text) => {
                let at = position(name);
                all[at].comment = Some(text.clone());
            }
            Change::CreateStandIn(name, StandIn { cpus, memory, features, gres }) => {
                let (features, gres) =
                    (Vec::from_iter(features.clone()), Vec::from_iter(gres.clone()));
                let bare = record(name.as_str(), "xyz", "FUTURE");
                records.push(NodeRecord { cpus: *cpus, memory: *memory, features, gres, ..bare });
            }
            Change::DeleteNode(name) => records.retain(|it| it.name != *name),
            Change::DeleteReservation(name) => drop(all.remove(position(name))),
            Change::MoveReservation(name, start) => {
                let at = position(name);
                assert!(all[at].start > self.now, "Slurm would refuse to {change}");
                all[at].start = *start;
            }
            Change::SetReservationEnd(name, end) => {
                let at = position(name);
                let longer = Reservation { end: Some(*end), ..all[at].clone() };
                if all.iter().any(|it| it.name != *name && clash(it, &longer)) {
                    return Err(PortError::Refused("Requested reservation overlaps".into()));
                }
                all[at] = longer;
            }
            _ => panic!("booking must never {change}"),
        }
        contents[0].1.extend(self.rival.take());
        outcome
    }
}
