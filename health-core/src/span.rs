//! Lengths of time, written as Kubernetes writes them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const UNITS_MS: [(&str, u64); 4] = [("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];
/// Keeps every span far from overflowing a clock.
const MAX_DIGITS: usize = 5;
const MAX_LENGTH: usize = 24;

/// A length of time such as `15s` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(Duration);

impl Span {
    /// This many seconds.
    pub const fn seconds(seconds: u32) -> Self {
        Self(Duration::from_secs(seconds as u64))
    }

    /// As a standard duration.
    pub const fn get(self) -> Duration {
        self.0
    }
}

/// The text is not a [`Span`].
#[derive(Debug, thiserror::Error)]
#[error("'{0}' is not a duration: write it like 500ms, 15s or 1h30m")]
pub struct InvalidSpan(String);

impl FromStr for Span {
    type Err = InvalidSpan;

    fn from_str(text: &str) -> Result<Self, InvalidSpan> {
        parse_ms(text)
            .map(|ms| Self(Duration::from_millis(ms)))
            .ok_or_else(|| InvalidSpan(text.to_owned()))
    }
}

fn parse_ms(mut text: &str) -> Option<u64> {
    if text.is_empty() || text.len() > MAX_LENGTH {
        return None;
    }
    let mut total = 0;
    while !text.is_empty() {
        let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let (unit, rest) = rest.split_at(rest.find(char::is_numeric).unwrap_or(rest.len()));
        let (_, unit_ms) = UNITS_MS.iter().find(|(name, _)| *name == unit)?;
        total += digits.parse::<u64>().ok().filter(|_| digits.len() <= MAX_DIGITS)? * unit_ms;
        text = rest;
    }
    Some(total)
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = self.0.as_millis();
        if left == 0 {
            return f.write_str("0s");
        }
        for (unit, unit_ms) in UNITS_MS {
            let count = left / u128::from(unit_ms);
            left %= u128::from(unit_ms);
            if count > 0 {
                write!(f, "{count}{unit}")?;
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for Span {
    type Error = InvalidSpan;

    fn try_from(text: String) -> Result<Self, InvalidSpan> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": MAX_LENGTH,
            "x-kubernetes-validations": [{
                "rule": format!("self.matches('^([0-9]{{1,{MAX_DIGITS}}}(ms|s|m|h))+$')"),
                "message": "must be a duration such as 500ms, 15s or 1h30m",
            }],
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn units_add_up() {
        assert_eq!("1h30m5s20ms".parse::<Span>().unwrap().get().as_millis(), 5_405_020);
        assert_eq!(Span::seconds(5400).to_string(), "1h30m");
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "15", "s", "-1s", "1.5s", "1d", "5 s", "100000h", "5s٣"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn a_span_survives_printing(ms in 0..1_000_000_000_u64) {
            let span = Span(Duration::from_millis(ms));
            prop_assert_eq!(span.to_string().parse::<Span>().unwrap(), span);
        }
    }
}
