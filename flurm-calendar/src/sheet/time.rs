//! From a cell with a date and a time of day to an instant.

use chrono::{Datelike, NaiveDate};
use flurm_core::{Timestamp, one_line, printable};

use super::date::WrittenDate;
use crate::row::ReadingContext;
use crate::schedule::DateOrder;

const FORM: &str = "write it like 2027-03-04 08:00";
/// What may stand between a date and its time.
const LINKS: [&str; 11] = ["", "t", "at", "um", "à", "a las", "às", "alle", "om", "日", "일"];
const HALVES_OF_THE_DAY: [(&str, [&str; 6]); 2] = [
    ("am", ["a. m.", "a.m.", "am", "上午", "午前", "오전"]),
    ("pm", ["p. m.", "p.m.", "pm", "下午", "午後", "오후"]),
];

/// Reads the times of one file.
pub(super) struct TimeReader<'a> {
    context: &'a ReadingContext<'a>,
    this_year: i32,
    /// The orders that fit every date of the file.
    orders: Vec<DateOrder>,
}

impl<'a> TimeReader<'a> {
    /// Gives also a remark, if some of the file's `cells` can be read only thanks to others.
    pub(super) fn new(
        cells: impl Iterator<Item = String>,
        context: &'a ReadingContext<'a>,
    ) -> (Self, Option<String>) {
        let (this_year, all) = (context.now.utc().year(), DateOrder::ALL);
        let dates =
            cells.filter_map(|it| Some(WrittenDate::split(&one_line(&it).to_lowercase())?.0));
        let dates: Vec<_> = dates.filter(|it| !it.readings(&all, this_year).is_empty()).collect();
        let fits_all = |order: &DateOrder| dates.iter().all(|it| it.allows(*order, this_year));
        let orders: Vec<_> = all.into_iter().filter(fits_all).collect();
        let is_needed = dates.iter().any(|it| it.readings(&all, this_year).len() > 1);
        let remark = match orders[..] {
            [only] if is_needed && context.options.dates.is_none() => {
                Some(format!("dates are read with the {only}, since only that fits them all"))
            }
            _ => None,
        };
        (
            Self {
                context,
                this_year,
                orders: if orders.is_empty() { all.into() } else { orders },
            },
            remark,
        )
    }

    /// A date alone is midnight, unless the cell `needs_clock`.
    pub(super) fn read(&self, cell: &str, needs_clock: bool) -> Result<Timestamp, String> {
        let refuse = |why: &str| format!("'{}' {why}", printable(cell));
        let text = one_line(cell).to_lowercase();
        let Some((date, rest)) = WrittenDate::split(&text) else {
            return Err(match text.replace(',', ".").parse::<f64>() {
                Ok(_) => refuse("is a number: give the column a format of date and time"),
                Err(_) => refuse(&format!("is not a date: {FORM}")),
            });
        };
        let day = self.day(date).map_err(refuse)?;
        let no_time = || refuse(&format!("has no time of day that can be read: {FORM}"));
        let (clock, zone_name) = clock(rest).ok_or_else(no_time)?;
        if clock.is_empty() && needs_clock {
            return Err(refuse("may mean the start of that day or its end: add 00:00 or 24:00"));
        }
        let (day, clock) = match clock.strip_prefix("24:00") {
            Some(rest) => (day.succ_opt().unwrap_or(day), format!("00:00{rest}")),
            None => (day, clock),
        };
        let ReadingContext { zone, now, .. } = *self.context;
        // A clock that is right on any day fails only where the clocks change.
        flurm_core::Zone::utc()
            .parse(&format!("{day} {clock}"), now, now)
            .map_err(|_| no_time())?;
        let time =
            zone.parse(&format!("{day} {clock}"), now, now).map_err(|error| error.to_string())?;
        match zone_name.is_none_or(|name| name.eq_ignore_ascii_case(zone.abbreviation(time))) {
            true => Ok(time),
            false => {
                Err(refuse("is not in this host's time zone: write its offset, such as +01:00"))
            }
        }
    }

    fn day(&self, date: WrittenDate) -> Result<NaiveDate, &'static str> {
        let days = match self.context.options.dates {
            Some(order) => Vec::from_iter(date.read_as(order, self.this_year)),
            None => date.readings(&self.orders, self.this_year),
        };
        match days[..] {
            [day] => Ok(day),
            [] => Err("is no day of these years: check it, and write the year with four digits"),
            _ => Err(
                "can be read in two ways: write it like 2027-03-04, or give --dates dmy, mdy or ymd",
            ),
        }
    }
}

/// The time of day in a form that a `Zone` reads, and the name of a zone after it, such as CEST.
fn clock(text: &str) -> Option<(String, Option<String>)> {
    let (mut text, mut half) = (text.replace(" h ", "h").replace(" uhr", "h"), "");
    for (name, spellings) in HALVES_OF_THE_DAY {
        if let Some(found) = spellings.into_iter().find(|it| text.contains(it)) {
            (text, half) = (text.replacen(found, " ", 1), name);
        }
    }
    let (link, text) =
        text.split_at(text.find(|it: char| it.is_ascii_digit()).unwrap_or(text.len()));
    // A time of day without its format is a part of a day, such as 0.25.
    if !LINKS.contains(&link.trim_matches([' ', ',', '.', '-'])) || text.starts_with("0.") {
        return None;
    }
    let is_of_clock = |it: char| it.is_ascii_digit() || ":.h".contains(it);
    let (digits, rest) = text.split_at(text.find(|it| !is_of_clock(it)).unwrap_or(text.len()));
    let parts = match Vec::from_iter(digits.split([':', '.', 'h']).filter(|it| !it.is_empty()))[..]
    {
        [compact] if compact.len() == 4 => vec![&compact[..2], &compact[2..]],
        [compact] if compact.len() == 6 => vec![&compact[..2], &compact[2..4], &compact[4..]],
        [hour] if digits.ends_with('h') => vec![hour, "00"],
        ref parts => parts.iter().copied().take(3).collect(),
    };
    let (clock, rest) = (parts.join(":") + half, rest.trim());
    Some(match rest.chars().all(char::is_alphabetic) && !["", "z", "utc"].contains(&rest) {
        true => (clock, Some(rest.to_owned())),
        false => (format!("{clock} {rest}").trim().to_owned(), None),
    })
}
