//! `flurm-status --timeline`

use chrono::{Days, NaiveDate, NaiveTime};
use flurm_site::fleet::{Fleet, Loan, LoanPhase};
use flurm_site::{Span, Timestamp, Zone, hostlist};

use super::table::Table;

const MOST_CELLS: usize = 56;
const DAY_SECONDS: usize = 86_400;
/// As wide as `|Mon 27`.
const LABEL_CELLS: usize = 7;

/// Days on the local calendar from today on, each cut into the same number of cells.
struct Axis<'a> {
    zone: &'a Zone,
    today: NaiveDate,
    days: usize,
    cells_per_day: usize,
}

impl<'a> Axis<'a> {
    fn new(zone: &'a Zone, now: Timestamp, days: u8) -> Self {
        let days = usize::from(days.max(1));
        let fits = |cells: &usize| cells * days <= MOST_CELLS;
        let cells_per_day = [48, 24, 12, 8, 6, 4, 3, 2].into_iter().find(fits).unwrap_or(1);
        Self { zone, today: zone.local(now).date_naive(), days, cells_per_day }
    }

    fn width(&self) -> usize {
        self.days * self.cells_per_day
    }

    fn cell(&self, time: Timestamp) -> usize {
        let since = self.zone.local(time).naive_local() - self.today.and_time(NaiveTime::MIN);
        usize::try_from(since.num_seconds()).unwrap_or(0) / (DAY_SECONDS / self.cells_per_day)
    }

    fn labels(&self) -> String {
        let days_per_label = LABEL_CELLS.div_ceil(self.cells_per_day);
        let dates =
            (0..self.days as u64).step_by(days_per_label).map(|day| self.today + Days::new(day));
        let width = days_per_label * self.cells_per_day;
        let labels: String =
            dates.map(|date| format!("{:width$}", date.format("|%a %-d").to_string())).collect();
        labels.trim_end().to_owned()
    }

    /// Every cell that the time from `start` to `end` touches, unless it begins after the last.
    fn bar(&self, start: Timestamp, end: Option<Timestamp>, mark: char) -> Option<String> {
        let first = self.cell(start);
        let last = end.map_or(usize::MAX, |end| self.cell(end - Span::from_secs(1)).max(first));
        let cell = |index| match index {
            _ if index + 1 == self.width() && last > index => '>',
            _ if (first..=last).contains(&index) => mark,
            _ => '.',
        };
        (first < self.width()).then(|| (0..self.width()).map(cell).collect())
    }
}

pub(crate) fn timeline(fleet: &Fleet<'_>, zone: &Zone, days: u8) -> String {
    let axis = Axis::new(zone, fleet.now(), days);
    let bar = |loan: &Loan| {
        axis.bar(loan.start, loan.end, if loan.phase == LoanPhase::Booked { '=' } else { '#' })
    };
    let rows = fleet
        .loans()
        .filter_map(|loan| Some(((&loan.to, axis.cell(loan.start), bar(loan)?), &loan.node)));
    let rows = hostlist::fold_by(rows);
    if rows.is_empty() {
        let seen = if fleet.gaps().is_empty() { "" } else { " that can be seen from here" };
        return format!("No loans{seen} in the next {days} days");
    }
    let mut table = Table::new(["TO", "NODES", &axis.labels()]);
    for ((to, _, bar), nodes) in rows {
        table.push([to.to_string(), nodes, bar], false);
    }
    let cell = Span::from_secs((DAY_SECONDS / axis.cells_per_day) as u32);
    format!("{table}\n# under way   = booked   > goes on   one column is {cell}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Thursday 2027-03-04 00:00 UTC, and this many hours.
    fn hour(hours: i64) -> Timestamp {
        Timestamp::from_epoch(1_804_118_400 + hours * 3600)
    }

    #[test]
    fn a_bar_covers_the_cells_that_its_loan_touches() {
        let zone = Zone::utc();
        let axis = Axis::new(&zone, hour(10), 7);
        let bar = |start, end: Option<i64>| axis.bar(hour(start), end.map(hour), '#');
        assert!(axis.labels().starts_with("|Thu 4  |Fri 5  |Sat 6  "));
        assert_eq!(bar(8, Some(27)).unwrap()[..12], *"..#######...");
        assert_eq!(bar(-50, Some(1)).unwrap()[..3], *"#..");
        assert!(bar(160, Some(168)).unwrap().ends_with(".###"));
        assert!(bar(160, None).unwrap().ends_with(".##>"));
        assert_eq!(bar(168, None), None);
    }
}
