//! A schedule in iCalendar, as calendar programs export it.

mod moment;
mod recurrence;
mod rule;
mod time;
mod words;

use std::collections::{HashMap, HashSet};

use flurm_core::{Span, Timestamp, printable};
use icalendar::parser::{Component, Property, read_calendar_simple, unfold};
use moment::Moment;
use recurrence::Series;
use time::Zones;

use crate::row::{ReadingContext, Row, RowText, Rows};
use crate::schedule::{FileError, LOOK_BACK, MAX_ROWS, Position};

/// The parser calls itself for each level. Real files have three.
const DEEPEST_NESTING: usize = 8;

pub(crate) fn is_one(text: &str) -> bool {
    begins_with(text.trim_start(), "BEGIN:VCALENDAR")
}

/// Takes out the folds that some programs put in the middle of a letter.
pub(crate) fn with_whole_letters(bytes: &[u8]) -> Vec<u8> {
    let mut whole = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        if let ([.., before, b'\r', b'\n', b' ' | b'\t'], 0x80..0xc0) = (&whole[..], byte)
            && !before.is_ascii()
        {
            whole.truncate(whole.len() - 3);
        }
        whole.push(byte);
    }
    whole
}

fn begins_with(text: &str, words: &str) -> bool {
    text.get(..words.len()).is_some_and(|it| it.eq_ignore_ascii_case(words))
}

fn properties<'c, 'a>(
    component: &'c Component<'a>,
    name: &str,
) -> impl Iterator<Item = &'c Property<'a>> {
    component.properties.iter().filter(move |it| it.name.as_str().eq_ignore_ascii_case(name))
}

fn value<'c>(component: &'c Component<'_>, name: &str) -> Option<&'c str> {
    Some(properties(component, name).next()?.val.as_str().trim())
}

fn parts<'c, 'a>(
    component: &'c Component<'a>,
    name: &str,
) -> impl Iterator<Item = &'c Component<'a>> {
    component.components.iter().filter(move |it| it.name.as_str().eq_ignore_ascii_case(name))
}

pub(crate) fn rows(
    text: &str,
    context: &ReadingContext<'_>,
    remarks: &mut Vec<String>,
) -> Result<Rows, FileError> {
    let lines = lines_of_events(text)?;
    let unfolded: String =
        unfold(text.trim()).lines().flat_map(|it| [it.trim_end(), "\n"]).collect();
    let calendars = read_calendar_simple(&unfolded).map_err(|error| {
        let lines_read = unfolded[..unfolded.len() - error.input.len()].matches('\n').count();
        let mut unfolded_lines =
            (1..).zip(text.lines()).filter(|(_, it)| !it.starts_with([' ', '\t']));
        FileError::NotACalendar {
            line: unfolded_lines.nth(lines_read).map_or(text.lines().count(), |it| it.0),
        }
    })?;
    let (mut rows, mut lines) = (Rows::new(), lines.into_iter());
    for calendar in &calendars {
        let zones = Zones::new(calendar, context);
        let changed =
            |event| Some((value(event, "UID")?, zones.instant(&original(event)?.ok()?).ok()?));
        let changed = parts(calendar, "VEVENT").filter_map(changed).collect();
        let series = parts(calendar, "VEVENT").filter(|it| original(it).is_none());
        let series: HashMap<_, _> = series.map(|it| (value(it, "UID"), it)).collect();
        for event in parts(calendar, "VEVENT") {
            let words =
                words::of(event, original(event).and(series.get(&value(event, "UID")).copied()));
            let name = words.name.clone();
            let line = lines.next().unwrap_or(1);
            if value(event, "STATUS").is_some_and(|it| it.eq_ignore_ascii_case("CANCELLED")) {
                continue;
            }
            match occurrences(event, words, &zones, &changed, context) {
                Ok(all) if all.is_empty() => {
                    remarks.push(format!(
                        "'{}' has no occurrence in the year to come",
                        printable(&name)
                    ));
                }
                Ok(all) => rows.extend(
                    all.into_iter()
                        .map(|it| (Position { line, name: it.words.name.clone() }, Ok(it))),
                ),
                Err(problem) => rows.push((Position { line, name }, Err(problem))),
            }
            if rows.len() > MAX_ROWS {
                return Err(FileError::TooManyRows);
            }
        }
    }
    Ok(rows)
}

fn lines_of_events(text: &str) -> Result<Vec<usize>, FileError> {
    let (mut lines, mut depth) = (Vec::new(), 0_usize);
    for (line, words) in (1..).zip(text.lines()) {
        lines.extend(begins_with(words, "BEGIN:VEVENT").then_some(line));
    }
    for words in unfold(text).lines().map(str::trim_start) {
        depth = (depth + usize::from(begins_with(words, "BEGIN:")))
            .saturating_sub(usize::from(begins_with(words, "END:")));
        if depth > DEEPEST_NESTING {
            return Err(FileError::NotACalendar { line: lines.first().copied().unwrap_or(1) });
        }
    }
    Ok(lines)
}

/// For an event that changes one occurrence of a series, when that was to begin.
fn original(event: &Component<'_>) -> Option<Result<Moment, String>> {
    properties(event, "RECURRENCE-ID").next().map(Moment::of)
}

/// `changed` has the occurrences, by their series' UID, that have events of their own.
fn occurrences(
    event: &Component<'_>,
    words: RowText,
    zones: &Zones<'_>,
    changed: &HashSet<(&str, Timestamp)>,
    context: &ReadingContext<'_>,
) -> Result<Vec<Row>, String> {
    let first = Moment::of(properties(event, "DTSTART").next().ok_or("it has no start")?)?;
    let end_of = time::ending(event, &first, zones)?;
    // An occurrence keeps its name when it is moved.
    let row = |start: &Moment, named_for: Option<Timestamp>| -> Result<Row, String> {
        let date = named_for.map(|it| context.zone.local(it).format(" %F %R").to_string());
        let name = format!(
            "{}{}",
            words.name,
            date.filter(|_| !words.name.is_empty()).unwrap_or_default()
        );
        Ok(Row {
            words: RowText { name, ..words.clone() },
            start: zones.instant(start)?,
            end: end_of(start)?,
        })
    };
    if let Some(id) = properties(event, "RECURRENCE-ID").next() {
        if moment::parameter(id, "RANGE").is_some() {
            return Err("it changes all later occurrences at once: split the series in two".into());
        }
        return Ok(vec![row(&first, Some(zones.instant(&Moment::of(id)?)?))?]);
    }
    let Some(series) = Series::of(event, &first, zones)? else {
        return Ok(vec![row(&first, None)?]);
    };
    let (uid, mut rows) = (value(event, "UID").unwrap_or_default(), Vec::new());
    for (start, instant) in series.starts(context.now + Span::YEAR)? {
        if end_of(&start)? + LOOK_BACK > context.now && !changed.contains(&(uid, instant)) {
            rows.push(row(&start, Some(instant))?);
        }
    }
    Ok(rows)
}
