//! Reads what the clients print. Each parser fails with the text that it did not understand.
//!
//! `scontrol -o` escapes nothing, so names, reasons and comments may hold spaces, `=`, look-alike
//! keys and line breaks. Only the fields that Slurm itself fills in are split on spaces.

mod node;
mod outline;
mod queue;
mod reservation;
#[cfg(test)]
mod tests;

use flurm_core::slurm::{Job, Partition, Settings};
use flurm_core::{NodeName, Timestamp, hostlist};
pub(crate) use node::nodes;
pub(crate) use outline::{outline, outline_format};
pub(crate) use queue::{Sharing, job_runs, waiting_format, waiting_jobs};
pub(crate) use reservation::reservations;

/// The states in which a job holds nodes.
pub(crate) const HOLDING_STATES: &str = "--states=RUNNING,SUSPENDED,COMPLETING,CONFIGURING";

pub(crate) fn jobs(text: &str) -> Result<Vec<Job>, &str> {
    let job = |line: &str| {
        let mut columns = line.trim().splitn(3, '|');
        let (id, end, nodes) = (columns.next()?, columns.next()?, columns.next()?);
        Some(Job::new(id.parse().ok()?, hostlist::expand(nodes).ok()?, timestamp(end)))
    };
    text.lines().map(|line| job(line).ok_or(line)).collect()
}

pub(crate) fn partitions(text: &str) -> Result<Vec<Partition>, &str> {
    let partition = |line: &str| {
        let limit =
            ["DefaultTime", "MaxTime"].into_iter().find_map(|key| match field(line, key)? {
                "UNLIMITED" => Some(None),
                limit => limit.parse().ok().map(Some),
            });
        let mut partition = Partition::new(field(line, "PartitionName")?.to_owned(), limit?);
        partition.closed = field(line, "State").filter(|it| *it != "UP").map(str::to_owned);
        partition.has_node_sets = field(line, "NodeSets").is_some();
        Some(partition)
    };
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("No partitions"));
    lines.map(|line| partition(line).ok_or(line)).collect()
}

pub(crate) fn settings(text: &str) -> Result<Settings, &str> {
    let pairs = text
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.trim(), value.trim()));
    // Backwards, so that a plugin's section further down cannot hide a main setting.
    let settings: Settings = pairs.rev().collect();
    if settings.get("ClusterName").is_some() { Ok(settings) } else { Err(text) }
}

/// `scontrol show topology`. A leaf switch lists its nodes as topology.conf does, known or not.
pub(crate) fn switched_nodes(text: &str) -> Result<Vec<NodeName>, &str> {
    let leaves = text.lines().filter(|line| field(line, "Level") == Some("0"));
    let lists = leaves.filter_map(|line| field(line, "Nodes")).filter(|list| *list != "(null)");
    let nodes: Result<Vec<_>, _> = lists.map(|list| hostlist::expand(list).or(Err(list))).collect();
    Ok(nodes?.concat())
}

/// `sdiag output at <time> (<epoch>)`, where the time is the controller's.
pub(crate) fn controller_time(text: &str) -> Result<Timestamp, &str> {
    let line = text.lines().find(|line| line.starts_with("sdiag output at"));
    line.and_then(|line| timestamp(line.rsplit_once('(')?.1.strip_suffix(')')?)).ok_or(text)
}

/// The value of the first `key=` among words that hold no free text.
fn field<'a>(words: &'a str, key: &str) -> Option<&'a str> {
    words.split_ascii_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

fn list(value: Option<&str>) -> Vec<String> {
    let items = value.unwrap_or_default().split(',');
    items.filter(|item| !matches!(*item, "" | "(null)")).map(str::to_owned).collect()
}

fn timestamp(text: &str) -> Option<Timestamp> {
    text.parse().ok().map(Timestamp::from_epoch)
}

/// Cuts `text` before each line for which `begins_record` holds.
fn records<'a>(text: &'a str, begins_record: impl Fn(&'a str) -> bool) -> Vec<&'a str> {
    let breaks: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]).collect();
    let lines = breaks.windows(2).map(|it| it[0] + 1..it[1]);
    let cuts = lines.filter(|line| begins_record(&text[line.clone()])).map(|line| line.start);
    let mut start = 0;
    let pieces = cuts.chain([text.len()]).map(|end| &text[std::mem::replace(&mut start, end)..end]);
    pieces.map(|record| record.trim_end_matches('\n')).collect()
}
