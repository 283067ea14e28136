//! Loans and usage for spreadsheets and calendars. A list of loans reads back as a schedule.

use std::collections::BTreeMap;

use flurm_core::balance::UsageRow;
use flurm_core::booking::Selection;
use flurm_core::fleet::{Fleet, Loan, LoanPhase};
use flurm_core::{Feature, Timestamp, Zone, hostlist, printable};
use icalendar::{Calendar, Component, Event, EventLike};

use crate::sheet::FORMULA_STARTS;

/// The loans of one booking that end together, or all that one queue has drawn.
pub(crate) struct Entry<'a> {
    pub(crate) loans: Vec<&'a Loan>,
    pub(crate) name: String,
    pub(crate) to: &'a Feature,
    pub(crate) start: Timestamp,
    pub(crate) end: Option<Timestamp>,
}

impl<'a> Entry<'a> {
    /// The earliest first. Loans that are over are left out.
    pub(crate) fn all(fleet: &'a Fleet<'_>, selection: &Selection) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for loan in
            fleet.loans().filter(|it| it.phase != LoanPhase::Returning && selection.matches(it))
        {
            let end = loan.end.filter(|_| !loan.is_on_demand());
            groups.entry((loan.booking(), &loan.to, end)).or_default().push(loan);
        }
        let entry = |((name, to, _), loans): ((&str, _, _), Vec<&'a Loan>)| {
            let start = loans.iter().map(|loan| loan.start).min()?;
            let end = loans.iter().map(|loan| loan.end).max()?;
            Some(Self { loans, name: printable(name), to, start, end })
        };
        let mut all: Vec<_> = groups.into_iter().filter_map(entry).collect();
        all.sort_by_key(|entry| entry.start);
        all
    }

    pub(crate) fn hosts(&self) -> String {
        hostlist::fold(self.loans.iter().map(|loan| &loan.node))
    }

    pub(crate) fn note(&self) -> String {
        self.loans.iter().find_map(|loan| loan.note()).unwrap_or_default()
    }

    pub(crate) fn requester(&self) -> String {
        printable(&self.loans.iter().find_map(|loan| loan.requester()).unwrap_or_default())
    }

    /// What it asked for: a count, or the nodes.
    fn nodes(&self) -> String {
        match self.loans.iter().all(|loan| loan.is_for_any_node()) {
            true => self.loans.len().to_string(),
            false => self.hosts(),
        }
    }

    /// The home of its nodes, or else the cluster of that.
    fn lender(&self, fleet: &Fleet<'_>) -> String {
        let homes: Vec<_> =
            self.loans.iter().filter_map(|it| fleet.node(&it.node)?.home.as_ref()).collect();
        let place = homes.first().and_then(|home| fleet.config().place(home.as_str()));
        match place {
            Some(place) if homes.iter().all(|home| *home == place.feature) => {
                place.feature.to_string()
            }
            Some(place) => place.cluster.id.to_string(),
            None => String::new(),
        }
    }
}

/// The selected loans as CSV, with a row for each booking.
pub fn loans_csv(fleet: &Fleet<'_>, selection: &Selection) -> String {
    let time = |time| local_time(fleet.zone(), time);
    let row = |entry: &Entry<'_>| {
        let (start, end) = (time(entry.start), entry.end.map(time).unwrap_or_default());
        let phase = entry.loans.iter().map(|loan| loan.phase).min().unwrap_or(LoanPhase::Booked);
        let (name, to, from) = (entry.name.clone(), entry.to.to_string(), entry.lender(fleet));
        [
            name,
            to,
            entry.nodes(),
            start,
            end,
            entry.note(),
            from,
            entry.hosts(),
            phase.to_string(),
            entry.requester(),
        ]
    };
    let headings =
        ["name", "feature", "nodes", "start", "end", "note", "from", "hosts", "phase", "requester"];
    csv(headings, Entry::all(fleet, selection).iter().map(row))
}

/// A spreadsheet takes this for a time, unless it needs its offset to be clear.
fn local_time(zone: &Zone, time: Timestamp) -> String {
    let plain = zone.local(time).format("%F %T").to_string();
    if zone.parse(&plain, time, time).is_ok() { plain } else { zone.local(time).to_rfc3339() }
}

/// A usage report as CSV. `used` is a part from 0 to 1.
pub fn usage_csv(rows: &[UsageRow]) -> String {
    let row = |row: &UsageRow| {
        let text = |text: &Option<String>| text.as_deref().map(printable).unwrap_or_default();
        [
            row.feature.as_ref().map(Feature::to_string).unwrap_or_default(),
            text(&row.booking),
            text(&row.requester),
            row.nodes.to_string(),
            format!("{:.4}", row.node_hours),
            row.used.map(|used| format!("{used:.4}")).unwrap_or_default(),
        ]
    };
    csv(["feature", "booking", "requester", "nodes", "node_hours", "used"], rows.iter().map(row))
}

fn csv<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let as_text = |cell: String| match cell.trim_start_matches('\'').starts_with(FORMULA_STARTS) {
        true => format!("'{cell}"),
        false => cell,
    };
    // With quotes, a spreadsheet that splits at semicolons finds no cell inside a note.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    // Rows of one length, written to memory, cannot fail.
    let _ = writer.write_record(headings);
    rows.for_each(|row| drop(writer.write_record(row.map(as_text))));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// The selected loans as iCalendar, with an event for each booking. Permanent moves are left out.
pub fn loans_ical(fleet: &Fleet<'_>, selection: &Selection) -> String {
    let (mut calendar, mut counts) = (Calendar::new(), BTreeMap::<_, usize>::new());
    for entry in Entry::all(fleet, selection) {
        let Some(end) = entry.end else { continue };
        let lines = [
            ("nodes", entry.nodes()),
            ("from", entry.lender(fleet)),
            ("hosts", entry.hosts()),
            ("requester", entry.requester()),
            ("note", entry.note()),
        ];
        let lines = lines.iter().filter(|(_, text)| !text.is_empty());
        let description: Vec<_> = lines.map(|(key, text)| format!("{key}: {text}")).collect();
        let count = counts.entry(entry.name.clone()).or_default();
        *count += 1;
        calendar.push(
            Event::new()
                .uid(&format!("{}/{count}@flurm", entry.name))
                .timestamp(fleet.now().utc())
                .summary(&entry.name)
                .location(entry.to.as_str())
                .description(&description.join("\n"))
                .starts(entry.start.utc())
                .ends(end.utc())
                .done(),
        );
    }
    calendar.to_string()
}
