//! A schedule in CSV, as spreadsheets save it.

mod date;
mod headings;
mod time;

use flurm_core::one_line;
use headings::{Column, Headings};
use time::TimeReader;

use crate::row::{ReadingContext, Row, RowText, Rows, spelt_as_configured};
use crate::schedule::{FileError, MAX_ROWS, Position};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the headings are looked for.
const MOST_TITLE_ROWS: usize = 100;
/// What makes a spreadsheet take a cell for a formula, unless a `'` comes first.
pub(crate) const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

/// The cells of one row, and the line on which it begins.
type Record = (usize, Vec<String>);

pub(crate) fn rows(
    text: &str,
    context: &ReadingContext<'_>,
    remarks: &mut Vec<String>,
) -> Result<Rows, FileError> {
    let (separator, first_line, headings) = find_headings(text)?;
    // A row with no feature and no times is the planner's own, such as "Week 12" or a total.
    let is_a_booking = |(line, cells): &Record| {
        let telling =
            [Column::Feature, Column::Start, Column::End, Column::StartTime, Column::EndTime];
        *line > first_line
            && (telling.iter().any(|it| !headings.cell(cells, *it).is_empty())
                || hides_rows(cells, separator, context))
            && Headings::read(cells).is_err()
    };
    let records: Vec<_> =
        records(text, separator).filter(is_a_booking).take(MAX_ROWS + 1).collect();
    if records.len() > MAX_ROWS {
        return Err(FileError::TooManyRows);
    }
    let times =
        |(_, cells): &Record| [Column::Start, Column::End].map(|it| headings.time(cells, it));
    let (reader, remark) = TimeReader::new(records.iter().flat_map(times), context);
    remarks.extend(remark);

    let row = |cells: &[String]| {
        if hides_rows(cells, separator, context) {
            return Err("a quote is not closed, and takes in the rows after it: remove it".into());
        }
        let read = |column: Column| {
            let (heading, text) = (column.heading(), headings.time(cells, column));
            let needs_clock = column == Column::End || headings.has_clock_for(column);
            match text.is_empty() {
                true => Err(format!("it has no {heading}")),
                false => reader.read(&text, needs_clock).map_err(|why| format!("{heading}: {why}")),
            }
        };
        let (start, end) = (read(Column::Start)?, read(Column::End)?);
        Ok(Row { words: words(&headings, cells), start, end })
    };
    let position = |line, cells: &[String]| Position {
        line,
        name: one_line(headings.cell(cells, Column::Name)),
    };
    Ok(records.iter().map(|(line, cells)| (position(*line, cells), row(cells))).collect())
}

fn find_headings(text: &str) -> Result<(u8, usize, Headings), FileError> {
    let mut closest = (0, Column::Name);
    for separator in SEPARATORS {
        for (line, cells) in records(text, separator).take(MOST_TITLE_ROWS) {
            match Headings::read(&cells) {
                Ok(headings) => {
                    return match headings.repeated() {
                        Some(column) => {
                            Err(FileError::HeadingRepeated { line, heading: column.heading() })
                        }
                        None => Ok((separator, line, headings)),
                    };
                }
                Err(attempt) if attempt.0 > closest.0 => closest = attempt,
                Err(_) => {}
            }
        }
    }
    Err(FileError::NoHeadings { lacking: closest.1.heading() })
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let mut builder = csv::ReaderBuilder::new();
    let reader =
        builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // Text in memory with rows of any length gives the reader nothing to fail on.
    reader.into_records().flatten().map(move |record| {
        let (line, offset) = record.position().map_or((1, 0), |it| (it.line(), it.byte()));
        let skipped = text.bytes().skip(offset as usize).take_while(|byte| *byte == b'\n').count();
        (line as usize + skipped, record.iter().map(|cell| cell.trim().to_owned()).collect())
    })
}

/// Whether a cell has a line that looks like a booking. Its loss would cancel that with `--prune`.
fn hides_rows(cells: &[String], separator: u8, context: &ReadingContext<'_>) -> bool {
    cells.iter().flat_map(|cell| cell.lines().skip(1)).any(|line| {
        let mut parts = line.split(char::from(separator)).map(|it| it.trim_matches(['"', ' ']));
        parts.clone().count() >= 5
            && parts
                .any(|it| context.config.place(spelt_as_configured(it, context.config)).is_some())
    })
}

fn words(headings: &Headings, cells: &[String]) -> RowText {
    let cell = |column| {
        let text = headings.cell(cells, column);
        let escaped = text
            .strip_prefix('\'')
            .filter(|it| it.trim_start_matches('\'').starts_with(FORMULA_STARTS));
        escaped.unwrap_or(text).to_owned()
    };
    RowText {
        name: cell(Column::Name),
        feature: cell(Column::Feature),
        nodes: cell(Column::Nodes),
        note: headings.position(Column::Note).map(|_| cell(Column::Note)),
        from: cell(Column::From),
        constraint: cell(Column::Constraint),
        gres: cell(Column::Gres),
    }
}
