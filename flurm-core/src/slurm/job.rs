//! Jobs: those that run, those that wait, and those that have run.

use crate::{NodeName, Span, Timestamp};

/// A job that holds nodes: running, suspended or completing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Job {
    /// Slurm's job id.
    pub id: u32,
    /// The nodes that it holds.
    pub nodes: Vec<NodeName>,
    /// When its time limit ends it, if it has one.
    pub end: Option<Timestamp>,
}

impl Job {
    /// A job.
    pub fn new(id: u32, nodes: Vec<NodeName>, end: Option<Timestamp>) -> Self {
        Self { id, nodes, end }
    }
}

/// A pending job that lacks nothing but nodes: it is not held, dependent or over a limit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitingJob {
    /// Slurm's job id.
    pub id: u32,
    /// Since when it could have started.
    pub since: Timestamp,
    /// How many tasks of an array could run side by side. 1 for any other job.
    pub copies: u32,
    /// What each of them needs.
    pub needs: Needs,
}

impl WaitingJob {
    /// A job that is no array.
    pub fn new(id: u32, since: Timestamp, needs: Needs) -> Self {
        Self { id, since, copies: 1, needs }
    }
}

/// What a job asks for. Amounts are for each of its nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Needs {
    /// How many nodes, at least.
    pub nodes: u32,
    /// How many CPUs.
    pub cpus: u32,
    /// How much memory, in MiB. 0 stands for all that the node has.
    pub memory: u64,
    /// The generic resources, such as `gpu:2`.
    pub gres: Vec<String>,
    /// Its `--constraint`.
    pub constraint: Option<String>,
    /// Whether it shares its nodes with no other job.
    pub is_exclusive: bool,
    /// Its time limit, if it has one.
    pub time: Option<Span>,
    /// The nodes that it must have.
    pub required: Vec<NodeName>,
    /// The nodes that it must not have.
    pub excluded: Vec<NodeName>,
}

/// A time for which a job held nodes, by the accounting database.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobRun {
    /// The nodes.
    pub nodes: Vec<NodeName>,
    /// When it began.
    pub start: Timestamp,
    /// When it ended, if it has.
    pub end: Option<Timestamp>,
}

impl JobRun {
    /// A run.
    pub fn new(nodes: Vec<NodeName>, start: Timestamp, end: Option<Timestamp>) -> Self {
        Self { nodes, start, end }
    }
}
