//! Events that come again.
//!
//! A rule runs on the event's own clock, so it is followed as if that were UTC, and each reading
//! is then looked up in the real zone.

use std::collections::{BTreeMap, HashSet};

use chrono::{NaiveDate, NaiveDateTime, TimeDelta, TimeZone};
use flurm_core::{Timestamp, printable};
use icalendar::parser::Component;
use rrule::{Frequency, RRule, Tz, Unvalidated};

use super::time::{Moment, Zones};
use super::{properties, value};

/// A daily event has fewer in fifty years.
const MOST_OCCURRENCES: usize = 20_000;

/// The occurrences of one event.
pub(super) struct Series<'a> {
    zones: &'a Zones<'a>,
    first: Moment,
    rules: Vec<String>,
    added: Vec<Moment>,
    left_out: HashSet<Timestamp>,
    days_left_out: HashSet<NaiveDate>,
}

impl<'a> Series<'a> {
    /// None for an event that comes once.
    pub(super) fn of(
        event: &Component<'_>,
        first: &Moment,
        zones: &'a Zones<'a>,
    ) -> Result<Option<Self>, String> {
        let listed =
            |name| properties(event, name).map(Moment::all_of).collect::<Result<Vec<_>, _>>();
        let (added, left_out) = (listed("RDATE")?.concat(), listed("EXDATE")?.concat());
        let rules: Vec<_> = properties(event, "RRULE").map(|it| it.val.to_string()).collect();
        if value(event, "EXRULE").is_some() {
            return Err(
                "it has an EXRULE, which iCalendar has dropped: delete those occurrences".into()
            );
        }
        if rules.is_empty() && added.is_empty() {
            return Ok(None);
        }
        let (days, times): (Vec<_>, Vec<_>) = left_out.iter().partition(|it| it.is_a_date);
        Ok(Some(Self {
            zones,
            first: first.clone(),
            rules,
            added,
            left_out: times.into_iter().map(|it| zones.instant(it)).collect::<Result<_, _>>()?,
            days_left_out: days.into_iter().map(|it| it.local.date()).collect(),
        }))
    }

    /// Those that begin by `horizon`, in order, each also as an instant.
    pub(super) fn starts(&self, horizon: Timestamp) -> Result<Vec<(Moment, Timestamp)>, String> {
        let mut all = BTreeMap::new();
        for start in self.added.iter().chain([&self.first]) {
            all.insert(self.zones.instant(start)?, start.clone());
        }
        for rule in &self.rules {
            let (readings, until) =
                follow(rule, self.first.local, horizon.utc().naive_utc() + TimeDelta::days(1))?;
            let until = until.map(|it| self.last_instant(it)).transpose()?;
            for start in readings.into_iter().map(|local| self.first.at(local)) {
                let instant = self.zones.instant(&start)?;
                all.extend(until.is_none_or(|until| instant <= until).then_some((instant, start)));
            }
        }
        let is_kept = |(instant, start): &(Timestamp, Moment)| {
            *instant <= horizon
                && !self.left_out.contains(instant)
                && !self.days_left_out.contains(&start.local.date())
        };
        Ok(all.into_iter().filter(is_kept).map(|(instant, start)| (start, instant)).collect())
    }

    fn last_instant(&self, until: Moment) -> Result<Timestamp, String> {
        self.zones.instant(&match until.is_a_date {
            true => self.first.at(until.local + TimeDelta::seconds(86_399)),
            false => until,
        })
    }
}

/// The readings of a rule up to `last`, and its UNTIL, which may be on another clock.
fn follow(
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
