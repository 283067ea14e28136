//! Times as people type and read them, in the site's time zone.

use std::fmt;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};

use crate::{Span, Timestamp, one_line, printable};

const DAY: Span = Span::from_secs(86_400);
const FORMS: &str =
    "write it like 2027-03-04T08:00, 2027-03-04T08:00+01:00, 'tomorrow 08:00', 08:00 or now+2h";

/// A text that names no instant, or more than one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{text}' {why}")]
pub struct InvalidTime {
    text: String,
    why: String,
}

/// An instant in the site's time zone. It prints like `Tue 2025-05-27 21:10 CEST`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LocalTime {
    time: DateTime<FixedOffset>,
    abbreviation: Box<str>,
}

impl LocalTime {
    /// The instant.
    pub fn timestamp(&self) -> Timestamp {
        Timestamp::from_epoch(self.time.timestamp())
    }
}

impl fmt::Display for LocalTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.time.format("%a %F %R"), self.abbreviation)
    }
}

/// A time zone, with its changes to and from summer time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone(tz::TimeZone);

impl Zone {
    /// Coordinated Universal Time.
    pub fn utc() -> Self {
        Self(tz::TimeZone::utc())
    }

    /// The zone in a file such as /etc/localtime, if it is one.
    pub fn from_tzif(bytes: &[u8]) -> Option<Self> {
        tz::TimeZone::from_tz_data(bytes).ok().map(Self)
    }

    /// What clocks in this zone show at `time`.
    pub fn local(&self, time: Timestamp) -> DateTime<FixedOffset> {
        let offset = FixedOffset::east_opt(self.offset(time));
        offset.map_or(time.utc().fixed_offset(), |offset| time.utc().with_timezone(&offset))
    }

    /// The zone's short name at `time`, such as `CEST`.
    pub fn abbreviation(&self, time: Timestamp) -> &str {
        let name = self.0.find_local_time_type(time.epoch()).map(|it| it.time_zone_designation());
        name.ok().filter(|name| !name.is_empty()).unwrap_or("UTC")
    }

    /// `Tue 2025-05-27 21:10 CEST`
    pub fn show(&self, time: Timestamp) -> String {
        self.at(time).to_string()
    }

    /// The instant, with what it takes to show it as clocks in this zone do.
    pub fn at(&self, time: Timestamp) -> LocalTime {
        LocalTime { time: self.local(time), abbreviation: self.abbreviation(time).into() }
    }

    /// Reads Slurm's forms, ISO 8601 and `tomorrow 08:00`. A time of day alone is its next
    /// occurrence from `earliest` on.
    pub fn parse(
        &self,
        text: &str,
        now: Timestamp,
        earliest: Timestamp,
    ) -> Result<Timestamp, InvalidTime> {
        let clean = one_line(text).to_ascii_lowercase();
        self.read(&clean, now, earliest).map_err(|why| InvalidTime { text: printable(text), why })
    }

    fn read(&self, text: &str, now: Timestamp, earliest: Timestamp) -> Result<Timestamp, String> {
        let malformed = || format!("is not a time: {FORMS}");
        if let Some(rest) = text.strip_prefix("now") {
            return from_now(rest.trim_start()).map(|span| now + span).ok_or_else(malformed);
        }
        if let Some(epoch) = text.strip_prefix("uts").or(text.strip_prefix('@')) {
            return number(epoch).map(|it| Timestamp::from_epoch(it.into())).ok_or_else(malformed);
        }
        if let Some(clock) = time_of_day(text) {
            let from = self.local(earliest).naive_local();
            let day = if clock < from.time() { from.date().succ_opt() } else { Some(from.date()) };
            return self.resolve(day.ok_or_else(malformed)?.and_time(clock));
        }

        let today = self.local(now).date_naive();
        let (day, rest) = if let Some(rest) = text.strip_prefix("today") {
            (today, rest)
        } else if let Some(rest) = text.strip_prefix("tomorrow") {
            (today.succ_opt().ok_or_else(malformed)?, rest)
        } else {
            let (date, rest) = text.split_at(text.find(['t', ' ']).unwrap_or(text.len()));
            (calendar_date(date)?, rest)
        };
        let rest = rest.strip_prefix([' ', 't']).unwrap_or(rest);
        let (clock, offset) = split_offset(rest).ok_or_else(malformed)?;
        let clock = if rest.is_empty() { Some(NaiveTime::MIN) } else { time_of_day(clock) };
        let local = day.and_time(clock.ok_or_else(malformed)?);
        offset.map_or_else(|| self.resolve(local), |offset| Ok(instant(local, offset)))
    }

    fn offset(&self, time: Timestamp) -> i32 {
        self.0.find_local_time_type(time.epoch()).map_or(0, |it| it.ut_offset())
    }

    fn resolve(&self, local: NaiveDateTime) -> Result<Timestamp, String> {
        let about = instant(local, 0);
        let [before, after] = [about - DAY, about + DAY].map(|near| {
            let offset = self.offset(near);
            Some(instant(local, offset)).filter(|time| self.offset(*time) == offset)
        });
        match (before, after) {
            (Some(first), Some(second)) if first != second => Err(format!(
                "comes twice, as the clocks go back then: write {} or {}",
                self.local(first).to_rfc3339(),
                self.local(second).to_rfc3339()
            )),
            (Some(time), _) | (_, Some(time)) => Ok(time),
            (None, None) => {
                Err("does not exist, as the clocks go forward then: choose another time".into())
            }
        }
    }
}

fn instant(local: NaiveDateTime, offset: i32) -> Timestamp {
    Timestamp::from_epoch(local.and_utc().timestamp() - i64::from(offset))
}

fn number(digits: &str) -> Option<u32> {
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}

/// As in Slurm, a bare number after `now+` is seconds.
fn from_now(text: &str) -> Option<Span> {
    if text.is_empty() {
        return Some(Span::ZERO);
    }
    let length = text.strip_prefix('+')?.trim_start();
    number(length).map(Span::from_secs).or_else(|| length.parse().ok())
}

fn calendar_date(text: &str) -> Result<NaiveDate, String> {
    let parts: Option<Vec<u32>> = text.split(['-', '/', '.']).map(number).collect();
    let is_iso = text.find('-') == Some(4) && !text.contains(['/', '.']);
    match parts.as_deref() {
        Some(&[year, month, day]) if is_iso => i32::try_from(year)
            .ok()
            .and_then(|year| NaiveDate::from_ymd_opt(year, month, day))
            .ok_or_else(|| "is not a day of the calendar: check the day and the month".into()),
        Some(parts) if !is_iso && (parts.len() > 1 || matches!(text.len(), 4 | 6)) => {
            Err("is ambiguous, as countries order dates differently: write YYYY-MM-DD".into())
        }
        _ => Err(format!("is not a time: {FORMS}")),
    }
}

/// Takes `Z`, `UTC`, `+02`, `+0200` or `+02:00` off the end, as seconds east of Greenwich.
fn split_offset(text: &str) -> Option<(&str, Option<i32>)> {
    if let Some(clock) = text.strip_suffix('z').or(text.strip_suffix("utc")) {
        return Some((clock.trim_end(), Some(0)));
    }
    let Some((clock, offset)) = text.split_once(['+', '-']) else { return Some((text, None)) };
    let (hours, minutes) = offset.split_at_checked(2)?;
    let minutes =
        if minutes.is_empty() { "00" } else { minutes.strip_prefix(':').unwrap_or(minutes) };
    let (hours, minutes) = (number(hours)?, number(minutes).filter(|_| minutes.len() == 2)?);
    let seconds = i32::try_from(hours * 3600 + minutes * 60).ok()?;
    let sign = if text.contains('-') { -1 } else { 1 };
    (hours <= 14 && minutes < 60).then_some((clock.trim_end(), Some(sign * seconds)))
}

fn time_of_day(text: &str) -> Option<NaiveTime> {
    let named = [("midnight", 0), ("elevenses", 11), ("noon", 12), ("fika", 15), ("teatime", 16)];
    if let Some((_, hour)) = named.into_iter().find(|(name, _)| *name == text) {
        return NaiveTime::from_hms_opt(hour, 0, 0);
    }
    let half = [("am", 0), ("pm", 12)]
        .into_iter()
        .find_map(|(suffix, hours)| Some((text.strip_suffix(suffix)?.trim_end(), hours)));
    let digits = half.map_or(text, |(digits, _)| digits);
    let whole = match digits.split_once('.') {
        Some((whole, fraction)) if whole.matches(':').count() == 2 => {
            number(fraction).map(|_| whole)?
        }
        _ => digits,
    };
    let mut parts = whole.split(':');
    let hour = number(parts.next()?)?;
    let rest: Vec<u32> =
        parts.map(|it| number(it).filter(|_| it.len() == 2)).collect::<Option<_>>()?;
    let (minute, second) = match rest[..] {
        [] if half.is_some() => (0, 0),
        [minute] => (minute, 0),
        [minute, second] => (minute, second),
        _ => return None,
    };
    let hour = match half {
        Some((_, hours)) => (1..=12).contains(&hour).then(|| hour % 12 + hours)?,
        None => hour,
    };
    NaiveTime::from_hms_opt(hour, minute, second)
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Thursday 2027-03-04 10:30 in Zurich.
    const NOW: Timestamp = Timestamp::from_epoch(1_804_152_600);

    pub(crate) fn zurich() -> Zone {
        let no_files = tz::TimeZoneSettings::new(&[], |_| Err("no files".into()));
        Zone(no_files.parse_posix_tz("CET-1CEST,M3.5.0,M10.5.0/3").unwrap())
    }

    fn read(text: &str) -> Result<String, String> {
        let time = zurich().parse(text, NOW, NOW).map_err(|error| error.to_string())?;
        Ok(zurich().local(time).to_rfc3339())
    }

    #[test]
    fn every_form_gives_its_instant() {
        let cases = [
            ("now", "2027-03-04T10:30:00+01:00"),
            ("now+90", "2027-03-04T10:31:30+01:00"),
            ("NOW + 2 hours", "2027-03-04T12:30:00+01:00"),
            ("uts1804152601", "2027-03-04T10:30:01+01:00"),
            ("11:00", "2027-03-04T11:00:00+01:00"),
            ("8:00", "2027-03-05T08:00:00+01:00"),
            ("12:15 AM", "2027-03-05T00:15:00+01:00"),
            ("3pm", "2027-03-04T15:00:00+01:00"),
            ("teatime", "2027-03-04T16:00:00+01:00"),
            ("tomorrow", "2027-03-05T00:00:00+01:00"),
            (" Tomorrow  08:00 ", "2027-03-05T08:00:00+01:00"),
            ("today teatime", "2027-03-04T16:00:00+01:00"),
            ("2027-07-01", "2027-07-01T00:00:00+02:00"),
            ("2027-07-01 08:00", "2027-07-01T08:00:00+02:00"),
            ("2027-07-01T08:00:05.250Z", "2027-07-01T10:00:05+02:00"),
            ("2027-07-01T08:00-0330", "2027-07-01T13:30:00+02:00"),
            ("2027-10-31T02:30+01", "2027-10-31T02:30:00+01:00"),
            ("2027-03-28T03:00", "2027-03-28T03:00:00+02:00"),
        ];
        for (text, instant) in cases {
            assert_eq!(read(text).as_deref(), Ok(instant), "{text}");
        }
    }

    #[test]
    fn impossible_and_ambiguous_times_are_refused_with_the_reason() {
        let cases = [
            ("2027-02-30T08:00", "not a day of the calendar"),
            ("2027-03-28T02:30", "the clocks go forward"),
            ("2027-10-31T02:30", "2027-10-31T02:30:00+02:00 or 2027-10-31T02:30:00+01:00"),
            ("03/04/27", "ambiguous"),
            ("04.03.2027 08:00", "ambiguous"),
            ("030427", "ambiguous"),
            ("25:00", "not a time"),
            ("8", "not a time"),
            ("8:5", "not a time"),
            ("13pm", "not a time"),
            ("now-1h", "not a time"),
            ("2027-07-01T08:00 EST", "not a time"),
            ("", "not a time"),
        ];
        for (text, why) in cases {
            assert!(read(text).is_err_and(|error| error.contains(why)), "{text}: {:?}", read(text));
        }
    }

    proptest! {
        #[test]
        fn a_printed_time_reads_back(seconds in 0..4_000_000_000_i64) {
            let time = Timestamp::from_epoch(seconds);
            prop_assert_eq!(zurich().parse(&zurich().local(time).to_rfc3339(), NOW, NOW), Ok(time));
        }

        #[test]
        fn no_text_panics(text in "(now|tomorrow|2027|[0-9]{1,11}|[-+:.tz é]|pm)*") {
            drop(read(&text));
        }
    }
}
