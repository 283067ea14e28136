//! `--constraint` and `--gres`.

use std::fmt;
use std::str::FromStr;

use super::invalid::InvalidRequest;
use crate::slurm::NodeRecord;
use crate::{Feature, printable};

/// Node features: all of `a&b` or `a,b`, or any of `a|b`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint {
    features: Vec<String>,
    any: bool,
}

impl Constraint {
    pub(super) fn all_of(features: Vec<String>) -> Self {
        Self { features, any: false }
    }

    pub(super) fn admits(&self, record: &NodeRecord) -> bool {
        let mut has = self.features.iter().map(|feature| record.has_feature(feature));
        if self.any { has.any(|it| it) } else { has.all(|it| it) }
    }
}

impl FromStr for Constraint {
    type Err = InvalidRequest;

    fn from_str(text: &str) -> Result<Self, InvalidRequest> {
        let any = text.contains('|');
        let separators: &[char] = if any { &['|'] } else { &['&', ','] };
        let features: Vec<_> = text.split(separators).map(|it| it.trim().to_owned()).collect();
        let is_plain =
            |it: &String| !it.is_empty() && !it.contains(['&', ',', '[', '(', '*', '!', ' ']);
        if features.iter().all(is_plain) {
            return Ok(Self { features, any });
        }
        Err(InvalidRequest::NotAConstraint(text.to_owned()))
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&printable(&self.features.join(if self.any { "|" } else { "&" })))
    }
}

/// A generic resource that a node must have: `gpu`, `gpu:2` or `gpu:a100:2`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GresWish {
    name: String,
    kind: Option<String>,
    count: u64,
}

impl GresWish {
    pub(super) fn read(text: &str) -> Option<Self> {
        let mut parts: Vec<_> = text.trim().split(':').filter(|it| *it != "no_consume").collect();
        let count = parts.get(1..)?.last().and_then(|it| quantity(it));
        parts.truncate(parts.len() - usize::from(count.is_some()));
        let (name, kind) = match parts[..] {
            [name] => (name, None),
            [name, kind] => (name, Some(kind)),
            _ => return None,
        };
        parts.iter().all(|it| it.parse::<Feature>().is_ok()).then(|| Self {
            name: name.to_ascii_lowercase(),
            kind: kind.map(str::to_ascii_lowercase),
            count: count.unwrap_or(1),
        })
    }

    pub(super) fn admits(&self, record: &NodeRecord) -> bool {
        self.owned_by(record) >= self.count
    }

    /// How many it asks for, and how many of the kind the node has.
    pub(super) fn out_of(&self, record: &NodeRecord) -> (u64, u64) {
        (self.count, self.owned_by(record))
    }

    fn owned_by(&self, record: &NodeRecord) -> u64 {
        let owned = record.gres.iter().filter_map(|it| Self::read(it));
        let fits =
            |it: &Self| it.name == self.name && (self.kind.is_none() || it.kind == self.kind);
        owned.filter(fits).fold(0, |sum: u64, it| sum.saturating_add(it.count))
    }
}

/// A number, perhaps with one of Slurm's binary suffixes.
fn quantity(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = text[digits.len()..].to_ascii_uppercase();
    let power = ["", "K", "M", "G", "T", "P"].iter().position(|it| *it == suffix)?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

impl FromStr for GresWish {
    type Err = InvalidRequest;

    fn from_str(text: &str) -> Result<Self, InvalidRequest> {
        Self::read(text).ok_or_else(|| InvalidRequest::NotAGres(text.to_owned()))
    }
}

impl fmt::Display for GresWish {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.iter().map(|kind| format!(":{kind}")).collect::<String>();
        write!(formatter, "{}{kind}:{}", self.name, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record() -> NodeRecord {
        let mut record = NodeRecord::new("n1".parse().unwrap());
        record.features = vec!["avx512".into(), "ib".into()];
        record.gres =
            ["gpu:a100:2", "gpu:1g.5gb:1", "scratch:no_consume:2G"].map(String::from).into();
        record
    }

    #[test]
    fn constraints_ask_for_all_or_any() {
        for (text, fits) in
            [("ib", true), ("ib&avx512", true), ("ib, arm", false), ("arm|ib", true)]
        {
            assert_eq!(text.parse::<Constraint>().unwrap().admits(&record()), fits, "{text}");
        }
        for text in ["", "a&", "a&b|c", "[a|b]", "a*2"] {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
    }

    #[test]
    fn resources_are_counted_by_name_and_type() {
        let cases = [
            ("gpu", true),
            ("GPU:3", true),
            ("gpu:4", false),
            ("gpu:a100:2", true),
            ("gpu:a100:3", false),
            ("gpu:1g.5gb", true),
            ("gpu:h100", false),
            ("scratch:2048M", true),
            ("scratch:2049M", false),
        ];
        for (text, fits) in cases {
            assert_eq!(text.parse::<GresWish>().unwrap().admits(&record()), fits, "{text}");
        }
        for text in ["", "gpu:", ":2", "gpu:a:b:1", "gpu=2"] {
            assert!(text.parse::<GresWish>().is_err(), "{text}");
        }
    }
}
