//! For how long nodes were lent, and how much of that jobs used.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use serde::Serialize;

use super::event::{Entry, EventKind, Terms};
use crate::config::Config;
use crate::ports::{PortError, PortResult, Slurm};
use crate::slurm::JobRun;
use crate::{Feature, NodeName, Timestamp};

/// One node's time at a feature, from its arrival until it left.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stay {
    /// The node.
    pub node: NodeName,
    /// Its booking, as it was on arrival.
    pub booking: Terms,
    /// The time.
    pub during: Range<Timestamp>,
    /// For how many seconds of that it had a job, where there is accounting.
    pub seconds_used: Option<u64>,
}

/// Gathers the stays that touch a period, from the lines of the log.
#[derive(Clone, Debug)]
pub struct Stays {
    period: Range<Timestamp>,
    open: BTreeMap<NodeName, (Terms, Timestamp)>,
    closed: Vec<Stay>,
}

/// What a report has a row for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is a field of a row")]
pub enum Grouping {
    Feature,
    Booking,
    Requester,
}

/// The stays that have the same feature, booking or requester, or several of those.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct UsageRow {
    /// None if the report is not by feature.
    pub feature: Option<Feature>,
    /// None if the report is not by booking.
    pub booking: Option<String>,
    /// None if the report is not by requester, or Slurm did not keep who that was.
    pub requester: Option<String>,
    /// How many different nodes.
    pub nodes: usize,
    /// Their time together.
    pub node_hours: f64,
    /// The part of it, from 0 to 1, in which a node had a job. None unless all have accounting.
    pub used: Option<f64>,
}

impl Stays {
    /// The period must not end after the present, since open stays count until its end.
    pub fn new(period: Range<Timestamp>) -> Self {
        Self { period, open: BTreeMap::new(), closed: Vec::new() }
    }

    /// Takes in the next line of the log.
    pub fn apply(&mut self, entry: &Entry) {
        let (Entry::Noted(event) | Entry::ToTell(event)) = entry else { return };
        let Some(terms) = &event.booking else { return };
        for node in &event.nodes {
            let time = event.times.get(node).unwrap_or(&event.time).0;
            if matches!(event.event, EventKind::Arrived | EventKind::Left | EventKind::Kept) {
                self.close(node, time);
            }
            if event.event == EventKind::Arrived {
                self.open.insert(node.clone(), (terms.clone(), time));
            }
        }
    }

    fn close(&mut self, node: &NodeName, left: Timestamp) {
        let Some((booking, arrived)) = self.open.remove(node) else { return };
        let during = arrived.max(self.period.start)..left.min(self.period.end);
        if !during.is_empty() {
            self.closed.push(Stay { node: node.clone(), booking, during, seconds_used: None });
        }
    }

    /// The stays, cut to the period, with their use where a cluster's accounting tells it.
    /// `warn` gets each cluster whose accounting cannot be read.
    pub fn finish(
        mut self,
        config: &Config,
        slurm: &dyn Slurm,
        mut warn: impl FnMut(PortError),
    ) -> Vec<Stay> {
        while let Some(node) = self.open.keys().next().cloned() {
            self.close(&node, self.period.end);
        }
        for cluster in config.clusters() {
            let is_there = |stay: &&mut Stay| cluster.features.contains(&stay.booking.feature);
            let mut stays: Vec<_> = self.closed.iter_mut().filter(is_there).collect();
            let nodes: BTreeSet<_> = stays.iter().map(|stay| stay.node.clone()).collect();
            let Some(first) = stays.iter().map(|stay| stay.during.start).min() else { continue };
            let read = || -> PortResult<_> {
                let (settings, nodes) = (slurm.settings(cluster)?, Vec::from_iter(nodes));
                let runs = || slurm.job_runs(cluster, &settings, &nodes, first..self.period.end);
                settings.has_accounting().then(runs).transpose()
            };
            match read() {
                Ok(runs) => runs.iter().for_each(|runs| measure_use(&mut stays, runs)),
                Err(error) => warn(error),
            }
        }
        self.closed
    }
}

fn measure_use(stays: &mut [&mut Stay], runs: &[JobRun]) {
    let mut by_node = HashMap::<_, Vec<_>>::new();
    for run in runs {
        run.nodes.iter().for_each(|node| by_node.entry(node).or_default().push(run));
    }
    by_node.values_mut().for_each(|runs| runs.sort_by_key(|run| run.start));
    for stay in stays {
        let (mut counted_until, mut used) = (stay.during.start, 0);
        for run in by_node.get(&stay.node).into_iter().flatten() {
            let end = run.end.map_or(stay.during.end, |end| end.min(stay.during.end));
            used += u64::from((end - run.start.max(counted_until)).secs());
            counted_until = counted_until.max(end);
        }
        stay.seconds_used = Some(used);
    }
}

impl UsageRow {
    /// Adds up the stays, with a row for each combination of what they are grouped `by`.
    pub fn of(stays: &[Stay], by: &[Grouping]) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for stay in stays {
            let Terms { feature, name, requester, .. } = stay.booking.clone();
            let key = (
                by.contains(&Grouping::Feature).then_some(feature),
                by.contains(&Grouping::Booking).then_some(name),
                requester.filter(|_| by.contains(&Grouping::Requester)),
            );
            groups.entry(key).or_default().push(stay);
        }
        let row = |((feature, booking, requester), stays): (_, Vec<&Stay>)| {
            let length = |stay: &&Stay| u64::from((stay.during.end - stay.during.start).secs());
            let seconds = stays.iter().map(length).sum::<u64>() as f64;
            let used: Option<u64> = stays.iter().map(|stay| stay.seconds_used).sum();
            Self {
                feature,
                booking,
                requester,
                nodes: BTreeSet::from_iter(stays.iter().map(|stay| &stay.node)).len(),
                node_hours: seconds / 3600.0,
                used: used.map(|used| used as f64 / seconds),
            }
        };
        groups.into_iter().map(row).collect()
    }
}
