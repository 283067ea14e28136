//! `scontrol -o show node`

use flurm_core::Timestamp;
use flurm_core::slurm::NodeRecord;

use super::{field, list, records, timestamp};

/// One-word fields that some release prints after the free text, in their order.
const TRAILING_KEYS: [&str; 7] = [
    "InstanceId",
    "InstanceType",
    "ReservationName",
    "TLSCertSet",
    "TLSCertLastRenewal",
    "Topology",
    "Parameters",
];

pub(crate) fn nodes(text: &str) -> Result<Vec<NodeRecord>, &str> {
    if text.starts_with("No nodes in the system") {
        return Ok(Vec::new());
    }
    let begins_record = |line: &str| line.starts_with("NodeName=") && line.contains(" AllocTRES=");
    records(text, begins_record).into_iter().map(|record| node(record).ok_or(record)).collect()
}

fn node(record: &str) -> Option<NodeRecord> {
    let free_text =
        [" Reason=", " Comment=", " Extra="].iter().filter_map(|key| record.find(key)).min();
    let (fixed, free) = record.split_at(free_text.unwrap_or(record.len()));

    let mut node = NodeRecord::new(field(fixed, "NodeName")?.parse().ok()?);
    node.state = field(fixed, "State")?
        .split('+')
        .map(|word| word.trim_end_matches('*').to_owned())
        .collect();
    node.address = field(fixed, "NodeAddr").map(str::to_owned);
    node.features = list(field(fixed, "AvailableFeatures"));
    node.partitions = list(field(fixed, "Partitions"));
    node.slurmd_start = field(fixed, "SlurmdStartTime").and_then(timestamp);
    node.gres = gres(field(fixed, "Gres"));

    let mut rest = without_trailing_fields(free);
    if let Some(text) = rest.strip_prefix(" Reason=") {
        let (reason, time, after) = split_reason(text);
        (node.reason, node.reason_time, rest) = (Some(reason.to_owned()), time, after);
    }
    let (comment, extra) =
        rest.split_once(" Extra=").map_or((rest, None), |(comment, extra)| (comment, Some(extra)));
    let text =
        |text: Option<&str>| text.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
    node.comment = text(comment.trim_start().strip_prefix("Comment="));
    node.extra = text(extra);
    Some(node)
}

/// Drops the socket lists, as in `gpu:4(S:0,1)`, whose commas separate nothing.
fn gres(value: Option<&str>) -> Vec<String> {
    let outside: String = value.unwrap_or_default().split(['(', ')']).step_by(2).collect();
    list(Some(&outside))
}

fn without_trailing_fields(free: &str) -> &str {
    TRAILING_KEYS.iter().rev().fold(free.trim_end(), |text, key| match text.rsplit_once(' ') {
        Some((before, last)) if field(last, key).is_some() => before.trim_end(),
        _ => text,
    })
}

/// Splits `text [user@time] rest`. The stamp is missing from a reason set in `slurmd --conf`.
fn split_reason(text: &str) -> (&str, Option<Timestamp>, &str) {
    let stamped = text.match_indices(" [").find_map(|(at, _)| {
        let (stamp, rest) = text[at + 2..].split_once(']')?;
        let (_, time) = stamp.rsplit_once('@').filter(|_| !stamp.contains(' '))?;
        let ends_reason = rest.is_empty()
            || ["Comment=", "Extra="].iter().any(|key| rest.trim_start().starts_with(key));
        ends_reason.then(|| (&text[..at], timestamp(time), rest))
    });
    stamped.unwrap_or_else(|| {
        let end = [" Comment=", " Extra="]
            .iter()
            .filter_map(|key| text.find(key))
            .min()
            .unwrap_or(text.len());
        (&text[..end], None, &text[end..])
    })
}
