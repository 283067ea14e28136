//! The times of events, in their zones.

use std::cell::RefCell;
use std::collections::HashMap;

use chrono::{NaiveDateTime, Offset, TimeDelta, TimeZone};
use flurm_core::{Span, Timestamp, printable};
use icalendar::parser::Component;

use super::moment::{Clock, Moment};
use super::{parts, properties, rule, value};
use crate::row::{ReadingContext, text_of};

const DAY: TimeDelta = TimeDelta::days(1);

/// From when, in UTC, a zone is how many seconds ahead of that.
type Offsets = Vec<(NaiveDateTime, i64)>;

/// The zones that a calendar's times may be in.
pub(super) struct Zones<'a> {
    calendar: &'a Component<'a>,
    context: &'a ReadingContext<'a>,
    own: RefCell<HashMap<String, Option<Offsets>>>,
}

impl<'a> Zones<'a> {
    pub(super) fn new(calendar: &'a Component<'a>, context: &'a ReadingContext<'a>) -> Self {
        Self { calendar, context, own: RefCell::default() }
    }

    pub(super) fn instant(
        &self,
        Moment { local, clock, .. }: &Moment,
    ) -> Result<Timestamp, String> {
        let ReadingContext { zone, now, .. } = *self.context;
        let name = match clock {
            Clock::Utc => return Ok(Timestamp::from_epoch(local.and_utc().timestamp())),
            Clock::Floating => {
                return zone.parse(&local.format("%FT%T").to_string(), now, now).map_err(text_of);
            }
            Clock::Named(name) => name,
        };
        if let Ok(known) = name.parse::<chrono_tz::Tz>() {
            return Ok(resolve(*local, |utc| {
                known.offset_from_utc_datetime(&utc).fix().local_minus_utc().into()
            }));
        }
        // Outlook has names of its own, and describes each zone in the file.
        let mut own = self.own.borrow_mut();
        let offsets = own.entry(name.clone()).or_insert_with(|| self.described(name));
        let offsets = offsets.as_ref().ok_or_else(|| {
            format!(
                "the time zone '{}' is unknown, and the file does not describe it",
                printable(name)
            )
        })?;
        Ok(resolve(*local, |utc| {
            offsets[offsets.partition_point(|it| it.0 <= utc).saturating_sub(1)].1
        }))
    }

    fn described(&self, name: &str) -> Option<Offsets> {
        let zone = parts(self.calendar, "VTIMEZONE").find(|it| value(it, "TZID") == Some(name))?;
        let horizon = (self.context.now + Span::YEAR + Span::YEAR + Span::YEAR).utc().naive_utc();
        let mut offsets = Offsets::new();
        for season in &zone.components {
            let [before, after] =
                ["TZOFFSETFROM", "TZOFFSETTO"].map(|it| seconds_ahead(value(season, it)?));
            let (before, after) = (TimeDelta::seconds(before?), after?);
            let starts = rule::changes_of_season(season, horizon)?;
            offsets.extend(starts.into_iter().map(|local| (local - before, after)));
        }
        offsets.sort();
        Some(offsets).filter(|it| !it.is_empty())
    }
}

/// As the standard says, a time that comes twice is the first, and one that is skipped is read by
/// the clock before the change.
fn resolve(local: NaiveDateTime, offset_at: impl Fn(NaiveDateTime) -> i64) -> Timestamp {
    let (before, after) = (offset_at(local - DAY), offset_at(local + DAY));
    let holds = |offset| offset_at(local - TimeDelta::seconds(offset)) == offset;
    let offset = if holds(before) || !holds(after) { before } else { after };
    Timestamp::from_epoch(local.and_utc().timestamp() - offset)
}

fn seconds_ahead(text: &str) -> Option<i64> {
    let number = |range: std::ops::Range<usize>| text.get(range)?.parse::<u8>().ok().map(i64::from);
    let seconds = number(1..3)? * 3600 + number(3..5)? * 60;
    Some(if text.starts_with('-') { -seconds } else { seconds })
}

/// How to get from the start of an occurrence to its end. Whole days go by the calendar.
pub(super) fn ending<'a>(
    event: &Component<'_>,
    first: &Moment,
    zones: &'a Zones<'a>,
) -> Result<impl Fn(&Moment) -> Result<Timestamp, String> + use<'a>, String> {
    let end = properties(event, "DTEND").next().map(Moment::of).transpose()?;
    let (days, seconds) = match (end, value(event, "DURATION")) {
        (Some(end), _) if end.is_a_date && first.is_a_date => (end.local - first.local, 0),
        (Some(end), _) => {
            (TimeDelta::zero(), zones.instant(&end)?.epoch() - zones.instant(first)?.epoch())
        }
        (None, Some(text)) => {
            duration(text).ok_or_else(|| format!("'{}' is not a duration", printable(text)))?
        }
        (None, None) if first.is_a_date => (DAY, 0),
        (None, None) => return Err("it has no end".into()),
    };
    Ok(move |start: &Moment| {
        let local = start.local.checked_add_signed(days).ok_or("it is too long")?;
        Ok(Timestamp::from_epoch(zones.instant(&start.at(local))?.epoch() + seconds))
    })
}

/// `P1DT2H30M`, as days and seconds.
fn duration(text: &str) -> Option<(TimeDelta, i64)> {
    let rest = text.trim_start_matches('+').strip_prefix('P')?;
    let (days, time) = rest.split_once('T').unwrap_or((rest, ""));
    let seconds =
        |it: &str| if it.is_empty() { Some(0) } else { it.parse::<Span>().ok().map(Span::secs) };
    // Before the T, an M would be months, which the standard does not allow.
    let days = seconds(days).filter(|_| !days.contains('M'))?;
    Some((TimeDelta::seconds(days.into()), seconds(time)?.into()))
}
