//! What slurmctld keeps about nodes and reservations, and what each write does to it.

use std::collections::BTreeMap;

use flurm_core::slurm::{Change, Reservation};
use flurm_core::{NodeName, Span, Timestamp};

/// The releases of Slurm whose behaviour was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Release {
    /// As in Debian 12.
    V22_05,
    /// As in Debian 13.
    V24_11,
    /// As its makers ship it.
    V25_11,
    /// As its makers ship it.
    V26_05,
}

impl Release {
    /// Those that every story runs on. The later ones mix the behaviours of these two.
    pub const ALL: [Self; 2] = [Self::V22_05, Self::V24_11];
    /// Every release that the contract has run on.
    pub const MEASURED: [Self; 4] = [Self::V22_05, Self::V24_11, Self::V25_11, Self::V26_05];

    /// Whether, with no accounting, a reason outlasts parking and the registration that ends it.
    pub(crate) fn keeps_a_parked_reason(self) -> bool {
        matches!(self, Self::V24_11 | Self::V25_11)
    }
}

const NO_SUCH_NODE: &str = "Invalid node name specified";
const BAD_STATE: &str = "Invalid node state specified";
const BAD_TIME: &str = "Invalid time specified";
const NO_SUCH_RESERVATION: &str = "Requested reservation is invalid";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Record {
    pub parked: bool,
    pub drained: bool,
    pub down: bool,
    pub features: Vec<String>,
    /// They follow the features only when Slurm rebuilds them.
    pub partitions: Vec<String>,
    pub reason: Option<String>,
    pub comment: Option<String>,
    pub extra: Option<String>,
    pub slurmd_start: Option<Timestamp>,
    /// The boot in which slurmd last registered.
    pub boot: u32,
    /// Whether it comes from a line in slurm.conf.
    pub is_static: bool,
    /// Whether slurmd has yet to register since a restart of the controller has unparked it.
    pub unknown: bool,
    pub port: u16,
    pub reason_time: Option<Timestamp>,
}

impl Record {
    pub fn is_open(&self) -> bool {
        !(self.parked || self.drained || self.down || self.unknown)
    }
}

/// What a write depends on, besides the tables.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub release: Release,
    pub now: Timestamp,
    pub partitions: &'a [String],
    /// The node that a job holds, and whether only its epilog is left.
    pub busy: Option<(&'a NodeName, bool)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Tables {
    pub records: BTreeMap<NodeName, Record>,
    pub reservations: Vec<Reservation>,
    /// The reservations that have a job queued to wake the node.
    pub wake_jobs: Vec<String>,
    /// Whether `SuspendExcNodes` has the node.
    pub keeps_awake: bool,
}

impl Tables {
    /// Makes a change, or refuses it in Slurm's words.
    pub fn apply(&mut self, change: &Change, context: Context<'_>) -> Result<(), &'static str> {
        let text = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        match change {
            Change::Drain(node, reason) => {
                let record = self.record(node)?;
                (record.drained, record.reason) = (true, text(reason));
                record.reason_time = Some(context.now);
            }
            Change::Resume(node) => {
                let record = Some(self.record(node)?).filter(|it| !it.is_open());
                let record = record.ok_or(BAD_STATE)?;
                (record.parked, record.drained, record.down) = (false, false, false);
                record.reason = None;
            }
            Change::Open(node) => {
                let record = self.record(node)?;
                if record.parked || context.busy == Some((node, false)) {
                    return Err(BAD_STATE);
                }
                (record.drained, record.down, record.reason) = (false, false, None);
            }
            Change::Park(node) => {
                let record = self.record(node)?;
                if record.parked
                    || (record.unknown && !record.down)
                    || context.busy == Some((node, false))
                {
                    return Err(BAD_STATE);
                }
                (record.parked, record.drained, record.down) = (true, false, false);
                record.unknown = false;
                record.reason.take_if(|_| !context.release.keeps_a_parked_reason());
            }
            Change::SetFeatures(node, features) => self.record(node)?.features = features.clone(),
            Change::SetComment(node, comment) => self.record(node)?.comment = text(comment),
            Change::SetExtra(node, extra) => self.record(node)?.extra = text(extra),
            Change::CreatePlaceholder(node) => {
                if self.records.contains_key(node) {
                    return Err("Node already exists");
                }
                self.records.insert(node.clone(), Record { parked: true, ..Record::default() });
                self.rebuild_partitions(context.partitions);
            }
            Change::DeleteNode(node) => self.delete_node(node, context)?,
            Change::CreateReservation(new) => self.reserve(new, context)?,
            Change::MoveReservation(name, start) => {
                let old = self.reservation(name)?;
                if old.start <= context.now {
                    return Err("Reservation already started");
                }
                let mut moved = old.clone();
                (moved.start, moved.end) = (*start, old.end.map(|end| *start + (end - old.start)));
                self.put(moved, context.now - Span::from_secs(60))?;
            }
            Change::SetReservationEnd(name, end) => {
                let mut changed = self.reservation(name)?.clone();
                if changed.is_over(context.now) {
                    return Err(NO_SUCH_RESERVATION);
                }
                changed.end = Some(*end);
                self.put(changed, Timestamp::from_epoch(0))?;
            }
            Change::DeleteReservation(name) => {
                self.reservation(name)?;
                self.reservations.retain(|it| it.name != *name);
                self.wake_jobs.retain(|it| it != name);
            }
            Change::Requeue(_) => {}
            Change::QueueWakeJob(name, _) => {
                self.reservation(name)?;
                self.wake_jobs.push(name.clone());
            }
            Change::CancelWakeJob(name) => self.wake_jobs.retain(|it| it != name),
            Change::KeepAwake(_) => self.keeps_awake = true,
            Change::LetSleep(_) => self.keeps_awake = false,
            Change::CreateStandIn(..) | Change::SetReservationComment(..) => {
                unreachable!("no node does that")
            }
            Change::Reconfigure => unreachable!("these clusters have no switches"),
        }
        Ok(())
    }

    pub fn rebuild_partitions(&mut self, partitions: &[String]) {
        for record in self.records.values_mut() {
            let own = partitions.iter().filter(|name| record.features.contains(name));
            record.partitions = own.cloned().collect();
        }
    }

    /// Whether a reservation holds the node at some time from `start` to `end`.
    pub fn is_reserved(&self, node: &NodeName, start: Timestamp, end: Timestamp) -> bool {
        let holds = |it: &Reservation| it.start <= end && !it.is_over(start);
        self.reservations.iter().any(|it| holds(it) && it.nodes.contains(node))
    }

    fn record(&mut self, node: &NodeName) -> Result<&mut Record, &'static str> {
        self.records.get_mut(node).ok_or(NO_SUCH_NODE)
    }

    fn reservation(&self, name: &str) -> Result<&Reservation, &'static str> {
        self.reservations.iter().find(|it| it.name == name).ok_or(NO_SUCH_RESERVATION)
    }

    fn delete_node(&mut self, node: &NodeName, context: Context<'_>) -> Result<(), &'static str> {
        assert!(!self.record(node)?.is_static, "Slurm 22.05 would delete a static record");
        // Slurm notices an active reservation only after some seconds.
        let noticed = context.now - Span::from_secs(5);
        if context.busy.is_some_and(|(busy, _)| busy == node)
            || self.is_reserved(node, context.now, noticed)
        {
            return Err("Requested nodes are busy");
        }
        self.records.remove(node);
        self.reservations.iter_mut().for_each(|it| it.nodes.retain(|held| held != node));
        self.reservations.retain(|it| !it.nodes.is_empty());
        self.rebuild_partitions(context.partitions);
        Ok(())
    }

    fn reserve(&mut self, new: &Reservation, context: Context<'_>) -> Result<(), &'static str> {
        if self.reservation(&new.name).is_ok() {
            return Err("Duplicate reservation name");
        }
        new.nodes.iter().try_for_each(|node| self.record(node).map(drop))?;
        let mut new = new.clone();
        new.end.get_or_insert(new.start + Span::YEAR);
        new.comment.take_if(|_| context.release == Release::V22_05);
        self.put(new, context.now - Span::from_secs(600))
    }

    /// Adds a reservation, or replaces the one of its name.
    fn put(&mut self, new: Reservation, earliest_start: Timestamp) -> Result<(), &'static str> {
        if new.start < earliest_start || new.is_over(new.start) {
            return Err(BAD_TIME);
        }
        let clashes = |other: &Reservation| {
            other.name != new.name
                && !(other.overlaps || new.overlaps)
                && !(other.is_over(new.start) || new.is_over(other.start))
                && other.nodes.iter().any(|node| new.nodes.contains(node))
        };
        if self.reservations.iter().any(clashes) {
            return Err("Requested reservation overlaps with another reservation");
        }
        self.reservations.retain(|it| it.name != new.name);
        self.reservations.push(new);
        Ok(())
    }
}
