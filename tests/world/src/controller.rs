//! One slurmctld: its tables, what a crash would lose of them, and its job on the node.

use std::rc::Rc;

use flurm_core::slurm::{Change, DISKLESS_FEATURE, ENROLLED_FEATURE, NodeRecord};
use flurm_core::{NodeName, Span, Timestamp};

use crate::tables::{Context, Record, Release, Tables};

/// The longest that an acknowledged change stays off the disk.
pub(crate) const SAVE_DELAY: Span = Span::from_secs(5);
const SLURMD_TIMEOUT: Span = Span::from_secs(300);
/// How long an ended reservation is still listed.
const PURGE_DELAY: Span = Span::from_secs(20);
pub(crate) const JOB_LENGTH: Span = Span::from_secs(8);
const EPILOG_LENGTH: Span = Span::from_secs(2);

/// What slurm.conf says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Conf {
    pub release: Release,
    pub partitions: Vec<String>,
    pub slurmd_port: u16,
    /// `ReturnToService=2`, rather than 0.
    pub returns_to_service: bool,
}

/// What slurmd tells its controller.
pub(crate) struct Registration<'a> {
    pub feature: &'a str,
    pub since: Timestamp,
    pub boot: u32,
    pub port: u16,
    pub is_diskless: bool,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Controller {
    pub conf: Rc<Conf>,
    pub node: NodeName,
    pub tables: Rc<Tables>,
    /// The tables as they were before each change that may not be on the disk yet.
    unsaved: Vec<(Timestamp, Rc<Tables>)>,
    pub down_until: Option<Timestamp>,
    /// When the job that it believes to be on the node began.
    pub job: Option<Timestamp>,
    /// The job before that one.
    previous_job: Option<Timestamp>,
    /// Since when it has had no answer from a node that it expects one of.
    silent_since: Option<Timestamp>,
}

impl Controller {
    pub fn new(conf: Conf, node: NodeName) -> Self {
        Self {
            conf: conf.into(),
            node,
            tables: Rc::default(),
            unsaved: Vec::new(),
            down_until: None,
            job: None,
            previous_job: None,
            silent_since: None,
        }
    }

    pub fn is_up(&self) -> bool {
        self.down_until.is_none()
    }

    pub fn record(&self) -> Option<&Record> {
        self.tables.records.get(&self.node)
    }

    /// The record as `scontrol` shows it.
    pub fn show(&self, name: &NodeName, now: Timestamp) -> Option<NodeRecord> {
        let record = self.tables.records.get(name)?;
        let job = self.job.filter(|_| *name == self.node);
        let completing = job.is_some_and(|job| is_completing(job, now));
        let base = match job {
            _ if record.parked => "FUTURE",
            _ if record.down => "DOWN",
            _ if record.unknown => "UNKNOWN",
            Some(_) if !completing => "ALLOCATED",
            _ => "IDLE",
        };
        let flags = [
            ("COMPLETING", completing),
            ("DRAIN", record.drained),
            ("DYNAMIC_NORM", !record.is_static),
            ("NOT_RESPONDING", record.unknown && record.down),
        ];
        let flags = flags.into_iter().filter_map(|(word, set)| set.then_some(word));
        let mut shown = NodeRecord::new(name.clone());
        shown.state = [base].into_iter().chain(flags).map(str::to_owned).collect();
        shown.features = record.features.clone();
        shown.partitions = record.partitions.clone();
        shown.reason = record.reason.clone();
        shown.reason_time = record.reason_time.filter(|_| record.reason.is_some());
        shown.port = Some(record.port);
        shown.comment = record.comment.clone();
        shown.extra = record.extra.clone();
        shown.slurmd_start = record.slurmd_start;
        Some(shown)
    }

    pub fn apply(&mut self, change: &Change, now: Timestamp) -> Result<(), &'static str> {
        let busy = self.job.map(|job| (&self.node, is_completing(job, now)));
        let Conf { release, partitions, .. } = &*self.conf;
        let mut tables = Tables::clone(&self.tables);
        tables.apply(change, Context { release: *release, now, partitions, busy })?;
        self.replace(tables, now);
        match change {
            Change::Park(node) if *node == self.node => self.end_job(),
            Change::Requeue(_) if self.job.is_none() => return Err("Invalid job id specified"),
            Change::Requeue(_) => self.job = None,
            _ => {}
        }
        Ok(())
    }

    /// slurmd runs with `--conf 'Feature=F,flurm State=DRAIN Reason="flurm: arriving"'`, which
    /// counts only for a new record.
    pub fn register(&mut self, slurmd: &Registration<'_>, now: Timestamp) {
        let Conf { release, partitions, returns_to_service, .. } = &*self.conf;
        let is_old = *release == Release::V22_05;
        let mut tables = Tables::clone(&self.tables);
        let is_new = !tables.records.contains_key(&self.node);
        let keeps_reason = if is_new { !is_old } else { release.keeps_a_parked_reason() };
        let record = tables.records.entry(self.node.clone()).or_insert_with(|| Record {
            parked: true,
            drained: true,
            features: [slurmd.feature, ENROLLED_FEATURE]
                .into_iter()
                .chain(slurmd.is_diskless.then_some(DISKLESS_FEATURE))
                .map(str::to_owned)
                .collect(),
            port: slurmd.port,
            reason: Some("flurm: arriving".into()),
            ..Record::default()
        });
        if record.parked {
            record.parked = false;
            record.reason.take_if(|_| !keeps_reason || !record.drained);
        } else if *returns_to_service {
            record.down = false;
            record.reason.take_if(|_| !record.drained);
        } else if record.boot != slurmd.boot && (is_old || !record.drained) {
            record.down = true;
            record.reason.get_or_insert_with(|| "Node unexpectedly rebooted".into());
        }
        record.unknown = false;
        (record.slurmd_start, record.boot) = (Some(slurmd.since), slurmd.boot);
        if self.record().is_none() {
            tables.rebuild_partitions(partitions);
        }
        self.replace(tables, now);
    }

    /// Makes the record one of slurm.conf's.
    pub fn list_node(&mut self) {
        let records = &mut Rc::make_mut(&mut self.tables).records;
        records.values_mut().for_each(|record| record.is_static = true);
        records.values_mut().for_each(|record| record.features.retain(|it| it != DISKLESS_FEATURE));
    }

    pub fn end_job(&mut self) {
        self.previous_job = self.job.take().or(self.previous_job);
    }

    /// What it does by itself each second. `answers` is whether it reaches the node's slurmd.
    pub fn tick(&mut self, answers: bool, now: Timestamp) {
        self.unsaved.retain(|(changed, _)| now <= *changed + SAVE_DELAY);
        self.previous_job.take_if(|job| now > *job + JOB_LENGTH + SAVE_DELAY);
        if self.tables.reservations.iter().any(|it| it.is_over(now - PURGE_DELAY)) {
            let tables = Rc::make_mut(&mut self.tables);
            tables.reservations.retain(|it| !it.is_over(now - PURGE_DELAY));
        }
        if answers || self.record().is_none_or(|record| record.parked || record.down) {
            self.silent_since = None;
        } else if now >= *self.silent_since.get_or_insert(now) + SLURMD_TIMEOUT {
            self.lose_sight(now);
        }
    }

    fn lose_sight(&mut self, now: Timestamp) {
        let mut tables = Tables::clone(&self.tables);
        let record = tables.records.get_mut(&self.node).unwrap();
        record.down = true;
        record.reason = Some(match (record.reason.take(), self.conf.release) {
            (None, _) => "Not responding".into(),
            (Some(reason), Release::V22_05) => reason,
            (Some(reason), _) => format!("{reason} : Not responding"),
        });
        self.job = None;
        self.replace(tables, now);
    }

    pub fn save(&mut self) {
        self.unsaved.clear();
        self.previous_job = None;
    }

    /// Forgets the last `changes` that are not surely on the disk, and the jobs of that time.
    pub fn forget(&mut self, changes: usize, now: Timestamp) {
        let kept = self.unsaved.len().saturating_sub(changes);
        let Some((since, tables)) = self.unsaved.drain(kept..).next() else { return };
        self.tables = tables;
        self.job.take_if(|job| *job >= since);
        let unfinished = self.previous_job.filter(|job| *job < since && since <= *job + JOB_LENGTH);
        if self.record().is_some_and(|record| !record.parked) && since <= now {
            self.job = self.job.or(unfinished);
        }
    }

    /// An administrator deletes the node's reservations, jobs and record.
    pub fn forget_node(&mut self) {
        (self.tables, self.job) = (Rc::default(), None);
        self.save();
    }

    pub fn start(&mut self) {
        (self.down_until, self.silent_since) = (None, None);
        let tables = Rc::make_mut(&mut self.tables);
        tables.rebuild_partitions(&self.conf.partitions);
        tables.keeps_awake = false;
        for record in tables.records.values_mut().filter(|it| it.is_static && it.parked) {
            (record.parked, record.unknown) = (false, true);
        }
    }

    fn replace(&mut self, tables: Tables, now: Timestamp) {
        if tables != *self.tables {
            self.unsaved.push((now, std::mem::replace(&mut self.tables, tables.into())));
        }
    }
}

fn is_completing(job: Timestamp, now: Timestamp) -> bool {
    (job + JOB_LENGTH - EPILOG_LENGTH..job + JOB_LENGTH).contains(&now)
}
