//! Dates as spreadsheets write them in different countries.

use std::fmt;

use chrono::{Datelike, NaiveDate};
use flurm_core::{Timestamp, printable};

use crate::row::{Context, one_line, text_of};

/// In English, German, French, Italian, Spanish, Portuguese and Dutch. Three letters are enough,
/// unless they fit two months.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier gennaio enero janeiro januari",
    "february februar février febbraio febrero fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril aprile abril",
    "may mai maggio mayo maio mei",
    "june juni juin giugno junio junho",
    "july juli juillet luglio julio julho",
    "august août agosto augustus",
    "september septembre settembre septiembre setembro",
    "october oktober octobre ottobre octubre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre dicembre diciembre dezembro",
];
/// A year of two digits is this near to the present, or else it is not the year.
const MOST_YEARS_AWAY: i32 = 5;
const FORM: &str = "write it like 2027-03-04 08:00";

/// Which comes first in a date such as 03/04/2027.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// That is the 3rd of April.
    DayFirst,
    /// That is the 4th of March.
    MonthFirst,
}

impl fmt::Display for DateOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::DayFirst { "day first" } else { "month first" })
    }
}

impl DateOrder {
    /// The order that a file's dates show, with an example, if some need one and none is against it.
    pub(super) fn shown_by(texts: impl Iterator<Item = String>) -> Option<(Self, String)> {
        let (mut shown, mut is_needed) = (Vec::new(), false);
        for text in texts {
            let Some(Date::Unordered { first, second, .. }) =
                WrittenTime::split(&text).map(|it| it.date)
            else {
                continue;
            };
            match (first > 12, second > 12) {
                (true, false) => shown.push((Self::DayFirst, text)),
                (false, true) => shown.push((Self::MonthFirst, text)),
                _ => is_needed |= first != second,
            }
        }
        let (order, example) = shown.first().filter(|_| is_needed)?;
        shown.iter().all(|(other, _)| other == order).then(|| (*order, printable(example)))
    }
}

enum Date {
    Known {
        year: u32,
        month: u32,
        day: u32,
    },
    /// With dots, the day is first everywhere.
    Dotted {
        first: u32,
        second: u32,
        year: u32,
    },
    Unordered {
        first: u32,
        second: u32,
        year: u32,
    },
    /// Such as 27-03-04.
    YearUnclear {
        first: u32,
        second: u32,
        year: u32,
    },
}

/// A cell, cut into its date and the rest.
pub(super) struct WrittenTime {
    date: Date,
    clock: String,
}

impl WrittenTime {
    pub(super) fn read(
        text: &str,
        is_end: bool,
        order: Option<DateOrder>,
        context: &Context<'_>,
    ) -> Result<Timestamp, String> {
        let refuse = |why: &str| format!("'{}' {why}", printable(text));
        let Some(Self { date, clock }) = Self::split(text) else {
            return Err(match text.replace(',', ".").parse::<f64>() {
                Ok(_) => refuse("is a number: give the column a format of date and time"),
                Err(_) => refuse(&format!("is not a date: {FORM}")),
            });
        };
        let day = date.resolve(order, context).map_err(refuse)?;
        if clock.is_empty() && is_end {
            return Err(refuse("may mean the start of that day or its end: add 00:00 or 24:00"));
        }
        let (clock, zone_name) = split_zone_name(&clock);
        let (day, clock) = match clock.strip_prefix("24:00") {
            Some(rest) => (day.succ_opt().unwrap_or(day), format!("00:00{rest}")),
            None => (day, clock.to_owned()),
        };
        let Context { zone, now, .. } = *context;
        let time = zone.parse(&format!("{day} {clock}"), now, now).map_err(text_of)?;
        match zone_name.is_none_or(|name| name.eq_ignore_ascii_case(zone.abbreviation(time))) {
            true => Ok(time),
            false => {
                Err(refuse("is not in this host's time zone: write its offset, such as +01:00"))
            }
        }
    }

    fn split(text: &str) -> Option<Self> {
        let text = one_line(text).to_lowercase();
        let (mut rest, mut numbers, mut month) = (text.as_str(), Vec::<&str>::new(), None);
        while numbers.len() + usize::from(month.is_some()) < 3 {
            rest = rest.trim_start_matches([' ', ',', '.', '/', '-', '年', '月']);
            let is_number = rest.starts_with(|it: char| it.is_ascii_digit());
            let ends =
                |it: char| if is_number { !it.is_ascii_digit() } else { !it.is_alphabetic() };
            let (word, after) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
            match word.len() {
                0 => return None,
                8 if is_number && numbers.is_empty() => {
                    numbers.extend([&word[..4], &word[4..6], &word[6..]])
                }
                _ if is_number => numbers.push(word),
                // A weekday, or the "th" of "4th". French and Spanish Tuesdays begin like March.
                _ => month = month_of(word).or(month),
            }
            rest = after;
        }
        // What seemed the year is the hour of a date that has none.
        if rest.starts_with(':') {
            return None;
        }
        let date_text = &text[..text.len() - rest.len()];
        Some(Self { date: Date::of(&numbers, month, date_text)?, clock: clock(rest) })
    }
}

impl Date {
    fn of(words: &[&str], month: Option<u32>, text: &str) -> Option<Self> {
        let numbers: Vec<u32> = words.iter().map(|it| it.parse().ok()).collect::<Option<_>>()?;
        let has_year_first = words.first()?.len() == 4;
        Some(match (&numbers[..], month) {
            (&[year, day], Some(month)) if has_year_first => Self::Known { year, month, day },
            (&[day, year], Some(month)) => Self::Known { year, month, day },
            (&[year, month, day], None) if has_year_first => Self::Known { year, month, day },
            (&[first, second, year], None) if text.contains('/') => {
                Self::Unordered { first, second, year }
            }
            (&[first, second, year], None) if !text.contains('-') && text.contains('.') => {
                Self::Dotted { first, second, year }
            }
            (&[first, second, year], None) if year > 99 => Self::Unordered { first, second, year },
            (&[first, second, year], None) => Self::YearUnclear { first, second, year },
            _ => return None,
        })
    }

    fn resolve(
        self,
        order: Option<DateOrder>,
        context: &Context<'_>,
    ) -> Result<NaiveDate, &'static str> {
        const TWO_WAYS: &str =
            "can be read in two ways: write it like 2027-03-04, or give --dates dmy or mdy";
        let in_order = |order, first, second, year| match order {
            DateOrder::DayFirst => (year, second, first),
            DateOrder::MonthFirst => (year, first, second),
        };
        let chosen = context.options.dates;
        let (year, month, day) = match self {
            Self::Known { year, month, day } => (year, month, day),
            Self::Dotted { first, second, year } => {
                in_order(chosen.unwrap_or(DateOrder::DayFirst), first, second, year)
            }
            Self::YearUnclear { first, second, year } => {
                in_order(chosen.ok_or(TWO_WAYS)?, first, second, year)
            }
            Self::Unordered { first, second, year } => {
                let own = match (first > 12 || first == second, second > 12) {
                    (true, _) => Some(DateOrder::DayFirst),
                    (_, true) => Some(DateOrder::MonthFirst),
                    _ => None,
                };
                in_order(order.or(own).ok_or(TWO_WAYS)?, first, second, year)
            }
        };
        let whole_year = i32::try_from(if year < 100 { 2000 + year } else { year }).unwrap_or(0);
        let years_away = (whole_year - context.now.utc().year()).abs();
        if years_away > if year < 100 { MOST_YEARS_AWAY } else { 10 * MOST_YEARS_AWAY } {
            return Err("is many years from now: check the year, and write all its four digits");
        }
        NaiveDate::from_ymd_opt(whole_year, month, day)
            .ok_or("is not a day of the calendar: check the day and the month")
    }
}

fn month_of(word: &str) -> Option<u32> {
    let fits =
        |names: &&str| word.chars().count() >= 3 && names.split(' ').any(|it| it.starts_with(word));
    let mut months = (1..).zip(MONTHS).filter(|(_, names)| fits(names));
    months.next().filter(|_| months.next().is_none()).map(|(number, _)| number)
}

/// The time of day in a form that a [`Zone`](flurm_core::Zone) reads.
fn clock(text: &str) -> String {
    let text = text.replace("a.m.", "am").replace("p.m.", "pm").replace("uhr", "");
    let text = &text[text.find(|it: char| it.is_ascii_digit()).unwrap_or(0)..];
    let end =
        text.find(|it: char| !(it.is_ascii_digit() || ":.h".contains(it))).unwrap_or(text.len());
    let (digits, rest) = text.split_at(end);
    let parts: Vec<_> =
        match digits.split([':', '.', 'h']).filter(|it| !it.is_empty()).collect::<Vec<_>>()[..] {
            [compact] if [4, 6].contains(&compact.len()) => {
                vec![&compact[..2], &compact[2..4], &compact[4..]]
            }
            [hour] if digits.ends_with('h') => vec![hour, "00"],
            ref parts => parts.iter().copied().take(3).collect(),
        };
    let parts: Vec<_> = parts.into_iter().filter(|it| !it.is_empty()).collect();
    format!("{}{}", parts.join(":"), rest.trim_matches([' ', '日', '.']))
}

/// Takes off a name such as CEST, which `flurm-reserve list` prints.
fn split_zone_name(clock: &str) -> (&str, Option<&str>) {
    let without = clock.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    match &clock[without.len()..] {
        "" | "am" | "pm" | "z" | "utc" | "noon" | "midnight" => (clock, None),
        name => (without.trim_end(), Some(name)),
    }
}
