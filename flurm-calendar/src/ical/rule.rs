//! Follows an RRULE.
//!
//! A rule runs on the event's own clock, so it is followed as if that were UTC, and each reading
//! is then looked up in the real zone.

use chrono::{NaiveDateTime, TimeDelta, TimeZone};
use flurm_core::printable;
use icalendar::parser::Component;
use rrule::{Frequency, RRule, Tz, Unvalidated};

use super::moment::Moment;
use super::{properties, value};

/// A daily event has fewer in fifty years.
const MOST_OCCURRENCES: usize = 20_000;

/// The readings of a rule up to `last`, and its UNTIL, which may be on another clock.
pub(super) fn follow(
    rule: &str,
    first: NaiveDateTime,
    last: NaiveDateTime,
) -> Result<(Vec<NaiveDateTime>, Option<Moment>), String> {
    let rule = rule.trim().to_ascii_uppercase();
    let invalid = |why: &dyn ToString| {
        format!("cannot follow its rule {}: {}", printable(&rule), printable(&why.to_string()))
    };
    let (until, others): (Vec<_>, Vec<_>) =
        rule.split_terminator(';').partition(|it| it.starts_with("UNTIL="));
    let until = until.first().map(|it| Moment::read(&it["UNTIL=".len()..], None)).transpose()?;
    let parsed: RRule<Unvalidated> = others.join(";").parse().map_err(|it| invalid(&it))?;
    if matches!(parsed.get_freq(), Frequency::Minutely | Frequency::Secondly) {
        return Err(invalid(&"a booking comes hourly at most"));
    }
    let last = until.as_ref().map_or(last, |it| last.min(it.local + TimeDelta::days(2)));
    let set = parsed.build(Tz::UTC.from_utc_datetime(&first)).map_err(|it| invalid(&it))?.limit();
    let readings = set.into_iter().map(|it| it.naive_utc()).take_while(|it| *it <= last);
    let readings: Vec<_> = readings.take(MOST_OCCURRENCES + 1).collect();
    match readings.len() <= MOST_OCCURRENCES {
        true => Ok((readings, until)),
        false => Err(invalid(&"it comes too often, or began too long ago")),
    }
}

/// When a STANDARD or DAYLIGHT part of a zone begins, by the clock before it.
pub(super) fn changes_of_season(
    season: &Component<'_>,
    last: NaiveDateTime,
) -> Option<Vec<NaiveDateTime>> {
    let first = Moment::read(value(season, "DTSTART")?, None).ok()?.local;
    let mut starts = vec![first];
    for listed in properties(season, "RDATE") {
        starts.extend(Moment::all_of(listed).ok()?.into_iter().map(|it| it.local));
    }
    if let Some(rule) = value(season, "RRULE") {
        let (readings, until) = follow(rule, first, last).ok()?;
        let is_in_force = |it: &NaiveDateTime| {
            until.as_ref().is_none_or(|until| *it <= until.local + TimeDelta::days(1))
        };
        starts.extend(readings.into_iter().filter(is_in_force));
    }
    Some(starts)
}
