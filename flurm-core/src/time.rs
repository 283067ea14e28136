//! Instants and lengths of time, in whole seconds as Slurm keeps them.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, Serializer};

use crate::printable;

const UNITS: [(&str, u32); 5] = [("w", 604_800), ("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)];

/// Seconds since 1970-01-01 UTC. Prints as ISO 8601 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The instant this many seconds after the epoch.
    pub const fn from_epoch(seconds: i64) -> Self {
        Self(seconds)
    }

    /// Seconds since the epoch.
    pub const fn epoch(self) -> i64 {
        self.0
    }

    /// The calendar time, for formatting.
    pub fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp(self.0, 0).unwrap_or_default()
    }
}

impl From<SystemTime> for Timestamp {
    /// Rounds down to a second.
    fn from(time: SystemTime) -> Self {
        let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self(since_epoch.as_secs().try_into().unwrap_or(i64::MAX))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.utc().format("%Y-%m-%dT%H:%M:%SZ").fmt(formatter)
    }
}

/// A [`Timestamp`] that JSON has as it prints, and not as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Iso(pub Timestamp);

impl Serialize for Iso {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(&self.0)
    }
}

impl TryFrom<String> for Iso {
    type Error = chrono::ParseError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(Timestamp(DateTime::parse_from_rfc3339(&text)?.timestamp())))
    }
}

impl Add<Span> for Timestamp {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0.into()))
    }
}

impl Sub<Span> for Timestamp {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0.into()))
    }
}

impl Sub for Timestamp {
    type Output = Span;

    /// The time since `earlier`, or zero if that is in fact later.
    fn sub(self, earlier: Self) -> Span {
        Span(u32::try_from(self.0.saturating_sub(earlier.0).max(0)).unwrap_or(u32::MAX))
    }
}

/// A length of time: `90m`, `1h30m`, `2 days`, or Slurm's `8:00:00` and `2-12:00:00`.
///
/// A bare number is refused, because Slurm reads it as minutes and `flurm-reserve -d` as days.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(u32);

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

impl Span {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// 365 days: what Slurm makes of `duration=infinite`.
    pub const YEAR: Self = Self(365 * 86_400);

    /// This many seconds.
    pub const fn from_secs(seconds: u32) -> Self {
        Self(seconds)
    }

    /// The length in seconds.
    pub const fn secs(self) -> u32 {
        self.0
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_secs(span.0.into())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return formatter.write_str("0s");
        }
        let mut rest = self.0;
        for (unit, seconds) in &UNITS[1..] {
            if rest >= *seconds {
                write!(formatter, "{}{unit}", rest / seconds)?;
                rest %= seconds;
            }
        }
        Ok(())
    }
}

/// A text that is not a length of time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{0}' is not a length of time: write it like 30s, 90m, 8h, 7d or 2-12:00:00")]
pub struct InvalidSpan(String);

impl FromStr for Span {
    type Err = InvalidSpan;

    fn from_str(text: &str) -> Result<Self, InvalidSpan> {
        let clean = text.trim().to_ascii_lowercase();
        let seconds =
            if clean.contains([':', '-']) { slurm_form(&clean) } else { with_units(&clean) };
        seconds.map(Self).ok_or_else(|| InvalidSpan(printable(text)))
    }
}

impl TryFrom<String> for Span {
    type Error = InvalidSpan;

    fn try_from(text: String) -> Result<Self, InvalidSpan> {
        text.parse()
    }
}

fn scaled(digits: &str, unit: u32) -> Option<u32> {
    digits.bytes().all(|byte| byte.is_ascii_digit()).then_some(())?;
    digits.parse::<u32>().ok()?.checked_mul(unit)
}

fn slurm_form(text: &str) -> Option<u32> {
    let units: &[u32] = match (text.matches('-').count(), text.matches(':').count()) {
        (0, 1) => &[60, 1],
        (0, 2) => &[3600, 60, 1],
        (1, 0..=2) if !text.split('-').next()?.contains(':') => &[86_400, 3600, 60, 1],
        _ => return None,
    };
    text.split(['-', ':'])
        .zip(units)
        .try_fold(0u32, |sum, (part, unit)| sum.checked_add(scaled(part, *unit)?))
}

fn with_units(mut text: &str) -> Option<u32> {
    let mut sum = None;
    while !text.is_empty() {
        let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let (word, rest) =
            rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
        let letter = match word.trim() {
            "week" | "weeks" => "w",
            "day" | "days" => "d",
            "hour" | "hours" => "h",
            "min" | "minute" | "minutes" => "m",
            "sec" | "second" | "seconds" => "s",
            other => other,
        };
        let (_, unit) = UNITS.iter().find(|(unit, _)| *unit == letter)?;
        sum = Some(scaled(digits, *unit)?.checked_add(sum.unwrap_or(0))?);
        text = rest;
    }
    sum
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spans_take_units_and_slurms_forms() {
        let cases = [
            ("90m", 5400),
            ("1h30m", 5400),
            (" 2 Days ", 172_800),
            ("5:30", 330),
            ("8:00:00", 28_800),
            ("2-12", 216_000),
            ("2-12:00:01", 216_001),
        ];
        for (text, seconds) in cases {
            assert_eq!(text.parse(), Ok(Span(seconds)), "{text}");
        }
    }

    #[test]
    fn unclear_spans_are_refused() {
        for text in
            ["", "3", "-3d", "1.5h", "h", "1h30", "1:2-3", "1:+2", "99999999999s", "3 months"]
        {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn a_printed_span_reads_back(seconds: u32) {
            prop_assert_eq!(Span(seconds).to_string().parse(), Ok(Span(seconds)));
        }
    }
}
