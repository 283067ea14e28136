//! `scontrol -o show node`

use flurm_core::Timestamp;
use flurm_core::slurm::NodeRecord;
use memchr::memchr2_iter;
use memchr::memmem::Finder;

use super::{field, list, records, timestamp};

/// One-word fields that some release prints after the free text, in their order.
const TRAILING_KEYS: [&str; 7] = [
    "InstanceId",
    "InstanceType",
    "ReservationName",
    "TLSCertTokenSet",
    "TLSCertLastRenewal",
    "Topology",
    "Parameters",
];

/// What stands for a line break in a reason.
const LINE_BREAK: &str = "        ";

pub(crate) fn nodes(text: &str) -> Result<Vec<NodeRecord>, &str> {
    if text.starts_with("No nodes in the system") {
        return Ok(Vec::new());
    }
    let last_key = Finder::new(" AllocTRES=");
    let begins_record =
        |line: &str| line.starts_with("NodeName=") && last_key.find(line.as_bytes()).is_some();
    records(text, begins_record).into_iter().map(|record| node(record).ok_or(record)).collect()
}

/// The fields that Slurm itself fills in, and the free text after them.
#[derive(Default)]
struct Fields<'a> {
    name: Option<&'a str>,
    state: Option<&'a str>,
    address: Option<&'a str>,
    port: Option<&'a str>,
    version: Option<&'a str>,
    features: Option<&'a str>,
    active_features: Option<&'a str>,
    partitions: Option<&'a str>,
    boot_time: Option<&'a str>,
    slurmd_start: Option<&'a str>,
    last_busy: Option<&'a str>,
    cpus: Option<&'a str>,
    memory: Option<&'a str>,
    gres: Option<&'a str>,
    free: &'a str,
}

impl<'a> Fields<'a> {
    /// In one pass, because a large cluster prints megabytes.
    fn of(record: &'a str) -> Self {
        let (mut fields, mut next) = (Self::default(), 0);
        for end in memchr2_iter(b' ', b'\n', record.as_bytes()).chain([record.len()]) {
            let start = std::mem::replace(&mut next, end + 1);
            let word = &record[start..end];
            let Some((key, value)) =
                word.bytes().position(|it| it == b'=').map(|at| (&word[..at], &word[at + 1..]))
            else {
                continue;
            };
            let field = match key {
                "NodeName" => &mut fields.name,
                "State" => &mut fields.state,
                "NodeAddr" => &mut fields.address,
                "Port" => &mut fields.port,
                "Version" => &mut fields.version,
                "AvailableFeatures" => &mut fields.features,
                "ActiveFeatures" => &mut fields.active_features,
                "Partitions" => &mut fields.partitions,
                "BootTime" => &mut fields.boot_time,
                "SlurmdStartTime" => &mut fields.slurmd_start,
                "LastBusyTime" => &mut fields.last_busy,
                "CPUEfctv" => &mut fields.cpus,
                "RealMemory" => &mut fields.memory,
                "Gres" => &mut fields.gres,
                "Reason" | "Comment" | "Extra" => {
                    return Self { free: &record[start.saturating_sub(1)..], ..fields };
                }
                _ => continue,
            };
            field.get_or_insert(value);
        }
        fields
    }
}

fn node(record: &str) -> Option<NodeRecord> {
    let fields = Fields::of(record);
    let mut node = NodeRecord::new(fields.name?.parse().ok()?);
    node.state =
        fields.state?.split('+').map(|word| word.trim_end_matches('*').to_owned()).collect();
    node.address = fields.address.map(str::to_owned);
    node.port = fields.port.and_then(|port| port.parse().ok());
    node.version = fields.version.map(str::to_owned);
    node.features = list(fields.features);
    if fields.active_features.is_some() && fields.active_features != fields.features {
        let active = list(fields.active_features);
        node.inactive_features =
            node.features.iter().filter(|it| !active.contains(it)).cloned().collect();
    }
    node.partitions = list(fields.partitions);
    node.boot_time = fields.boot_time.and_then(timestamp);
    node.slurmd_start = fields.slurmd_start.and_then(timestamp);
    node.last_busy = fields.last_busy.and_then(timestamp);
    node.cpus = fields.cpus.and_then(|it| it.parse().ok()).unwrap_or(0);
    node.memory = fields.memory.and_then(|it| it.parse().ok()).unwrap_or(0);
    node.gres = gres(fields.gres);

    let mut rest = without_trailing_fields(fields.free);
    if let Some(text) = rest.strip_prefix(" Reason=") {
        let (reason, time, after) = split_reason(text);
        (node.reason, node.reason_time, rest) = (Some(reason), time, after);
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
pub(super) fn gres(value: Option<&str>) -> Vec<String> {
    let outside: String = value.unwrap_or_default().split(['(', ')']).step_by(2).collect();
    list(Some(&outside))
}

fn without_trailing_fields(free: &str) -> &str {
    TRAILING_KEYS.iter().rev().fold(free.trim_end(), |text, key| match text.rsplit_once(' ') {
        Some((before, last)) if field(last, key).is_some() => before.trim_end(),
        _ => text,
    })
}

/// Splits `first line [user@time]        second line rest`. The stamp is missing from a reason
/// set in `slurmd --conf`.
fn split_reason(text: &str) -> (String, Option<Timestamp>, &str) {
    let stamped = text.match_indices(" [").find_map(|(at, _)| {
        let (stamp, rest) = text[at + 2..].split_once(']')?;
        let (_, time) = stamp.rsplit_once('@').filter(|_| !stamp.contains(' '))?;
        let ends_line = rest.is_empty()
            || rest.starts_with(LINE_BREAK)
            || ["Comment=", "Extra="].iter().any(|key| rest.trim_start().starts_with(key));
        ends_line.then(|| (&text[..at], timestamp(time), rest))
    });
    let (first_line, time, more) = stamped.unwrap_or(("", None, text));
    let keys = [" Comment=", " Extra="].into_iter();
    let (lines, rest) =
        more.split_at(keys.filter_map(|key| more.find(key)).min().unwrap_or(more.len()));
    (format!("{first_line}{}", lines.trim_end().replace(LINE_BREAK, "\n")), time, rest)
}
