//! Reads scontrol's records. This shares no code with the product, whose work it judges, and reads
//! the multi-line form, where free text has a line to itself.

use std::collections::BTreeMap;

const FREE_TEXT_KEYS: [&str; 4] = ["Reason", "Comment", "Extra", "OS"];

fn fields(text: &str) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    for line in text.lines().map(str::trim) {
        let pairs: Vec<_> = match line.split_once('=') {
            Some(pair) if FREE_TEXT_KEYS.contains(&pair.0) => vec![pair],
            _ => line.split(' ').filter_map(|word| word.split_once('=')).collect(),
        };
        fields.extend(pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())));
    }
    fields
}

/// A node as one controller has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeRecord(BTreeMap<String, String>);

impl NodeRecord {
    pub(crate) fn parse(text: &str) -> Self {
        Self(fields(text))
    }

    /// A field by scontrol's name for it, or "" if it is not shown.
    pub fn field(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    /// Whether the state has this part, such as `IDLE`, `FUTURE` or `DRAIN`.
    pub fn is(&self, state: &str) -> bool {
        self.field("State").split('+').any(|part| part == state)
    }

    /// Whether `AvailableFeatures` has this one.
    pub fn has_feature(&self, feature: &str) -> bool {
        self.field("AvailableFeatures").split(',').any(|name| name == feature)
    }

    /// Whether the node is up and not drained.
    pub fn is_open(&self) -> bool {
        ["IDLE", "MIXED", "ALLOCATED"].iter().any(|state| self.is(state))
            && !["DRAIN", "NOT_RESPONDING", "INVALID_REG"].iter().any(|state| self.is(state))
    }

    /// Whether this is what a lent node leaves at home.
    pub fn is_parked(&self) -> bool {
        self.is("FUTURE") && self.is("DRAIN")
    }
}

/// A reservation, Flurm's or not.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reservation {
    /// Its name, which may hold anything.
    pub name: String,
    /// Its nodes, as a hostlist.
    pub nodes: String,
    /// Seconds since the epoch.
    pub start: u64,
    /// Seconds since the epoch, unless it has no end.
    pub end: Option<u64>,
    /// Such as `OVERLAP` and `IGNORE_JOBS`.
    pub flags: Vec<String>,
}

impl Reservation {
    pub(crate) fn parse_all(text: &str) -> Vec<Self> {
        if text.starts_with("No reservations") {
            return Vec::new();
        }
        let parse = |record| {
            Self::parse(record).unwrap_or_else(|| panic!("this is not a reservation: {record}"))
        };
        text.split("\n\n").map(parse).collect()
    }

    fn parse(record: &str) -> Option<Self> {
        let record = record.strip_prefix("ReservationName=")?;
        let (name, rest) = record.split_at(record.lines().next()?.rfind(" StartTime=")?);
        let mut fields = fields(rest);
        let flags = fields.remove("Flags").unwrap_or_default();
        Some(Self {
            name: name.to_owned(),
            nodes: fields.remove("Nodes")?,
            start: fields.get("StartTime")?.parse().ok()?,
            end: fields.get("EndTime")?.parse().ok(),
            flags: flags.split_terminator(',').map(str::to_owned).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn free_text_cannot_pose_as_a_field() {
        let node = NodeRecord::parse(
            "NodeName=n1 Arch=x86_64\n   State=FUTURE+DRAIN Weight=1\n   Comment=was State=IDLE",
        );
        assert!(node.is_parked() && !node.is_open());
        assert_eq!(node.field("Comment"), "was State=IDLE");
    }

    #[test]
    fn a_reservation_name_cannot_pose_as_a_field() {
        let all = Reservation::parse_all(
            "ReservationName=x Nodes=n9 StartTime=5 EndTime=Unknown Duration=0\n   Nodes=n1 Flags=",
        );
        let (name, nodes) = ("x Nodes=n9".to_owned(), "n1".to_owned());
        assert_eq!(all, [Reservation { name, nodes, start: 5, end: None, flags: vec![] }]);
    }
}
