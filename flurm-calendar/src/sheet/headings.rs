//! Which column holds what.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    Name,
    Feature,
    Nodes,
    Start,
    End,
    /// The time of day, where the date has a column of its own.
    StartTime,
    EndTime,
    Note,
    From,
    Constraint,
    Gres,
}

const REQUIRED: [Column; 5] =
    [Column::Name, Column::Feature, Column::Nodes, Column::Start, Column::End];

impl Column {
    fn of(heading: &str) -> Option<Self> {
        let word: String = heading.chars().filter(|it| it.is_alphanumeric()).collect();
        Some(match word.to_lowercase().as_str() {
            "name" => Self::Name,
            "feature" => Self::Feature,
            "nodes" => Self::Nodes,
            "start" | "startdate" => Self::Start,
            "end" | "enddate" => Self::End,
            "starttime" => Self::StartTime,
            "endtime" => Self::EndTime,
            "note" => Self::Note,
            "from" => Self::From,
            "constraint" => Self::Constraint,
            "gres" => Self::Gres,
            _ => return None,
        })
    }

    pub(super) fn heading(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Feature => "feature",
            Self::Nodes => "nodes",
            Self::Start => "start",
            Self::End => "end",
            Self::StartTime => "start time",
            Self::EndTime => "end time",
            Self::Note => "note",
            Self::From => "from",
            Self::Constraint => "constraint",
            Self::Gres => "gres",
        }
    }

    fn time_of_day(self) -> Option<Self> {
        match self {
            Self::Start => Some(Self::StartTime),
            Self::End => Some(Self::EndTime),
            _ => None,
        }
    }
}

/// The columns that mean something, each with its position.
pub(super) struct Headings(Vec<(Column, usize)>);

impl Headings {
    /// Fails with how many of the required headings the row has, and one that it lacks.
    pub(super) fn read(cells: &[String]) -> Result<Self, (usize, Column)> {
        let known = cells.iter().enumerate().filter_map(|(at, it)| Some((Column::of(it)?, at)));
        let headings = Self(known.collect());
        let has = |column: Column| {
            headings.0.iter().any(|(it, _)| *it == column || Some(*it) == column.time_of_day())
        };
        match REQUIRED.into_iter().find(|column| !has(*column)) {
            Some(lacking) => Err((REQUIRED.into_iter().filter(|it| has(*it)).count(), lacking)),
            None => Ok(headings),
        }
    }

    pub(super) fn repeated(&self) -> Option<Column> {
        let is_repeat = |(column, at): &&(Column, usize)| self.position(*column) != Some(*at);
        self.0.iter().find(is_repeat).map(|(column, _)| *column)
    }

    pub(super) fn position(&self, column: Column) -> Option<usize> {
        self.0.iter().find(|(it, _)| *it == column).map(|(_, at)| *at)
    }

    pub(super) fn cell<'a>(&self, cells: &'a [String], column: Column) -> &'a str {
        self.position(column).and_then(|at| cells.get(at)).map_or("", String::as_str)
    }

    pub(super) fn has_clock_for(&self, column: Column) -> bool {
        column.time_of_day().is_some_and(|it| self.position(it).is_some())
    }

    /// The start or the end, from one column or two.
    pub(super) fn time(&self, cells: &[String], column: Column) -> String {
        let clock = column.time_of_day().map_or("", |it| self.cell(cells, it));
        let date = self.cell(cells, column);
        // A spreadsheet may show a date with its midnight.
        let mut bare =
            [" 00:00:00", " 00:00", " 0:00"].into_iter().filter_map(|it| date.strip_suffix(it));
        format!("{} {clock}", bare.next().filter(|_| !clock.is_empty()).unwrap_or(date))
            .trim()
            .to_owned()
    }
}
