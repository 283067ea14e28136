//! A time as the file writes it.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use flurm_core::printable;
use icalendar::parser::Property;

/// A reading of some clock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Moment {
    pub(super) local: NaiveDateTime,
    pub(super) clock: Clock,
    pub(super) is_a_date: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Clock {
    Utc,
    /// The site's.
    Floating,
    Named(String),
}

pub(super) fn parameter<'a>(property: &'a Property<'_>, key: &str) -> Option<&'a str> {
    let found = property.params.iter().find(|it| it.key.as_str().eq_ignore_ascii_case(key))?;
    Some(found.val.as_ref()?.as_str().trim_matches('"'))
}

impl Moment {
    pub(super) fn of(property: &Property<'_>) -> Result<Self, String> {
        Self::read(property.val.as_str(), parameter(property, "TZID"))
    }

    /// Those of a property that has a list.
    pub(super) fn all_of(property: &Property<'_>) -> Result<Vec<Self>, String> {
        let zone = parameter(property, "TZID");
        property.val.as_str().split(',').map(|text| Self::read(text, zone)).collect()
    }

    pub(super) fn read(text: &str, zone: Option<&str>) -> Result<Self, String> {
        let upper = text.trim().to_ascii_uppercase();
        if let Ok(date) = NaiveDate::parse_from_str(&upper, "%Y%m%d") {
            return Ok(Self {
                local: date.and_time(NaiveTime::MIN),
                clock: Clock::Floating,
                is_a_date: true,
            });
        }
        let (digits, clock) = match upper.strip_suffix('Z') {
            Some(digits) => (digits, Clock::Utc),
            None => {
                (upper.as_str(), zone.map_or(Clock::Floating, |it| Clock::Named(it.to_owned())))
            }
        };
        match NaiveDateTime::parse_from_str(digits, "%Y%m%dT%H%M%S") {
            Ok(local) if digits.len() == 15 => Ok(Self { local, clock, is_a_date: false }),
            _ => Err(format!("'{}' is not a time: iCalendar has 20270304T080000", printable(text))),
        }
    }

    pub(super) fn at(&self, local: NaiveDateTime) -> Self {
        Self { local, ..self.clone() }
    }
}
