//! Dates as spreadsheets write them in different countries.

use std::fmt;

use chrono::NaiveDate;

use crate::schedule::DateOrder;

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

impl DateOrder {
    pub(super) const ALL: [Self; 3] = [Self::DayFirst, Self::MonthFirst, Self::YearFirst];
}

impl fmt::Display for DateOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DayFirst => "day first",
            Self::MonthFirst => "month first",
            Self::YearFirst => "year first",
        })
    }
}

/// The three numbers of a date.
#[derive(Clone, Copy)]
pub(super) struct WrittenDate {
    numbers: [u32; 3],
    /// Their order, if a year of four digits in front, or a month's name, settles it.
    known_order: Option<DateOrder>,
    /// No country puts the month first with dots.
    has_dots: bool,
}

impl WrittenDate {
    /// The date that a text in lower case begins with, and the rest.
    pub(super) fn split(text: &str) -> Option<(Self, &str)> {
        let (mut rest, mut words, mut month) = (text, Vec::<&str>::new(), None);
        while words.len() + usize::from(month.is_some()) < 3 {
            rest = rest.trim_start_matches([' ', ',', '.', '/', '-']);
            let is_number = rest.starts_with(|it: char| it.is_ascii_digit());
            let ends =
                |it: char| if is_number { !it.is_ascii_digit() } else { !it.is_alphabetic() };
            let (word, after) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
            match word.len() {
                0 => return None,
                8 if is_number && words.is_empty() => {
                    words.extend([&word[..4], &word[4..6], &word[6..]])
                }
                _ if is_number => words.push(word),
                // A weekday, or the "th" of "4th". French and Spanish Tuesdays begin like March.
                _ => month = month_of(word).or(month),
            }
            rest = after;
        }
        let has_year_first = words.first()?.len() == 4;
        let numbers: Vec<u32> = words.iter().map(|it| it.parse().ok()).collect::<Option<_>>()?;
        let (numbers, known_order) = match (&numbers[..], month) {
            (&[first, last], Some(month)) => ([first, month, last], Some(DateOrder::DayFirst)),
            (_, None) => (numbers.try_into().ok()?, None),
            _ => return None,
        };
        let known_order = if has_year_first { Some(DateOrder::YearFirst) } else { known_order };
        let has_dots = !text[..text.len() - rest.len()].contains(['/', '-']);
        // Otherwise what seemed the year is the hour of a date that has none.
        (!rest.starts_with(':')).then_some((Self { numbers, known_order, has_dots }, rest))
    }

    /// The day that it is in this order, if there is such a day near `this_year`.
    pub(super) fn read_as(self, order: DateOrder, this_year: i32) -> Option<NaiveDate> {
        let [first, second, third] = self.numbers;
        let (year, month, day, years_back) = match self.known_order.unwrap_or(order) {
            DateOrder::DayFirst => (third, second, first, 5),
            DateOrder::MonthFirst => (third, first, second, 5),
            // Or else the last ten days of each month could be years.
            DateOrder::YearFirst => (first, second, third, 1),
        };
        let (year, near) = match i32::try_from(year).ok()? {
            short @ ..100 => (2000 + short, -years_back..=3),
            whole => (whole, -50..=50),
        };
        NaiveDate::from_ymd_opt(year, month, day).filter(|_| near.contains(&(year - this_year)))
    }

    /// Whether somebody may have meant it in this order.
    pub(super) fn allows(self, order: DateOrder, this_year: i32) -> bool {
        let is_unheard_of =
            self.has_dots && self.known_order.is_none() && order == DateOrder::MonthFirst;
        !is_unheard_of && self.read_as(order, this_year).is_some()
    }

    /// The different days that it may be, in any of these orders.
    pub(super) fn readings(self, orders: &[DateOrder], this_year: i32) -> Vec<NaiveDate> {
        let allowed = orders.iter().filter(|it| self.allows(**it, this_year));
        let mut days: Vec<_> = allowed.filter_map(|it| self.read_as(*it, this_year)).collect();
        days.sort();
        days.dedup();
        days
    }
}

fn month_of(word: &str) -> Option<u32> {
    let fits =
        |names: &&str| word.chars().count() >= 3 && names.split(' ').any(|it| it.starts_with(word));
    let mut months = (1..).zip(MONTHS).filter(|(_, names)| fits(names));
    months.next().filter(|_| months.next().is_none()).map(|(number, _)| number)
}
