//! A reservation, as a controller shows it.

use chrono::{Datelike, Weekday};

use crate::{NodeName, Span, Timestamp, Zone};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// A weekday's or weekend's turn comes within a week, so one of this many turns is the next.
const TURNS_SEARCHED: i64 = 10;

/// A reservation, ours or not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Reservation {
    /// Any text at all.
    pub name: String,
    /// When it begins. If it comes again, this is its present or next turn.
    pub start: Timestamp,
    /// When it ends, if it does.
    pub end: Option<Timestamp>,
    /// The nodes in it.
    pub nodes: Vec<NodeName>,
    /// The nodes that it takes besides, as soon as they join the cluster.
    pub scope: Scope,
    /// How its times change.
    pub schedule: Schedule,
    /// Whether Slurm lets it share nodes with others (`OVERLAP` or `MAINT`).
    pub overlaps: bool,
    /// Whether it is `MAINT`, and so keeps the jobs of other reservations off its nodes too.
    pub is_maintenance: bool,
    /// Whether it is there to run jobs in: it is not `MAINT`, and admits others than root.
    pub is_for_jobs: bool,
    /// Its comment. Slurm 22.05 has none, and drops it.
    pub comment: Option<String>,
}

/// Which nodes a reservation takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// Those that it lists, whole or in part. One of only licenses lists none.
    Listed,
    /// Every node of this partition (`PART_NODES`).
    Partition(String),
    /// Every node of the cluster (`ALL_NODES`).
    Cluster,
}

/// How a reservation's times change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Schedule {
    /// They do not.
    Once,
    /// It always begins a fixed time from now (`TIME_FLOAT`), so its nodes must stay at hand.
    Floating,
    /// It comes again every hour.
    Hourly,
    /// It comes again every day.
    Daily,
    /// It comes again from Monday to Friday.
    Weekdays,
    /// It comes again on Saturday and Sunday.
    Weekends,
    /// It comes again every week.
    Weekly,
}

impl Reservation {
    /// A reservation that comes once, overlaps nothing and has no comment.
    pub fn new(
        name: String,
        nodes: Vec<NodeName>,
        start: Timestamp,
        end: Option<Timestamp>,
    ) -> Self {
        Self {
            name,
            start,
            end,
            nodes,
            scope: Scope::Listed,
            schedule: Schedule::Once,
            overlaps: false,
            is_maintenance: false,
            is_for_jobs: false,
            comment: None,
        }
    }

    /// Whether it has no end, or lasts 365 days or more.
    pub fn is_endless(&self) -> bool {
        self.end.is_none_or(|end| end - self.start >= Span::YEAR)
    }

    /// Whether it has ended. Slurm lists such a reservation for up to 30 s more.
    pub fn is_over(&self, now: Timestamp) -> bool {
        self.end.is_some_and(|end| end <= now)
    }

    /// Whether it holds a node that is in these `partitions` at any time from `from` to `until`.
    ///
    /// A reservation that comes again follows the clocks of `zone`.
    pub fn holds(
        &self,
        node: &NodeName,
        partitions: &[String],
        from: Timestamp,
        until: Option<Timestamp>,
        zone: &Zone,
    ) -> bool {
        (self.takes_all_of(partitions) || self.nodes.contains(node))
            && self.turn_during(from, until, zone).is_some()
    }

    /// Whether it takes every node of these partitions, listed or not.
    pub(crate) fn takes_all_of(&self, partitions: &[String]) -> bool {
        match &self.scope {
            Scope::Listed => false,
            Scope::Partition(name) => partitions.contains(name),
            Scope::Cluster => true,
        }
    }

    /// The start and end of its first turn that touches the time from `from` to `until`.
    pub(crate) fn turn_during(
        &self,
        from: Timestamp,
        until: Option<Timestamp>,
        zone: &Zone,
    ) -> Option<(Timestamp, Option<Timestamp>)> {
        let touches = |start: Timestamp, end: Option<Timestamp>| {
            until.is_none_or(|until| start < until) && end.is_none_or(|end| from < end)
        };
        let period = match self.schedule {
            Schedule::Floating => return Some((from, None)),
            _ if touches(self.start, self.end) => return Some((self.start, self.end)),
            Schedule::Once => return None,
            Schedule::Hourly => HOUR,
            Schedule::Daily | Schedule::Weekdays | Schedule::Weekends => DAY,
            Schedule::Weekly => 7 * DAY,
        };
        let end = self.end?;
        let first = (from.epoch().saturating_sub(end.epoch()) / period).max(1);
        (first..first + TURNS_SEARCHED).find_map(|turn| {
            let later = |time: Timestamp| shifted(time, turn.saturating_mul(period));
            let by_the_clock = |time: Timestamp| match self.schedule {
                Schedule::Hourly => later(time),
                _ => shifted(later(time), offset(zone, time) - offset(zone, later(time))),
            };
            let (start, stop) = (by_the_clock(self.start), by_the_clock(end));
            // Slurm moves it by the clock and by the day on which it ends. But it refuses an
            // overlap by whole periods, and by the day on which it begins.
            let comes = [start, stop - Span::from_secs(1)].iter().any(|it| self.comes(*it, zone));
            let is_met = touches(start, Some(stop))
                || (!self.overlaps && touches(later(self.start), Some(later(end))));
            (comes && is_met).then_some((start, Some(stop)))
        })
    }

    fn comes(&self, day: Timestamp, zone: &Zone) -> bool {
        let is_weekend = matches!(zone.local(day).weekday(), Weekday::Sat | Weekday::Sun);
        match self.schedule {
            Schedule::Weekdays => !is_weekend,
            Schedule::Weekends => is_weekend,
            _ => true,
        }
    }
}

fn shifted(time: Timestamp, seconds: i64) -> Timestamp {
    Timestamp::from_epoch(time.epoch().saturating_add(seconds))
}

fn offset(zone: &Zone, time: Timestamp) -> i64 {
    zone.local(time).offset().local_minus_utc().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calendar::tests::zurich;

    fn at(text: &str) -> Timestamp {
        let epoch = Timestamp::from_epoch(0);
        zurich().parse(&format!("2027-{text}"), epoch, epoch).unwrap()
    }

    /// For n1, from 08:00 to 08:30 on Thursday 4 March.
    fn morning(schedule: Schedule) -> Reservation {
        let nodes = vec!["n1".parse().unwrap()];
        let once = Reservation::new("r".into(), nodes, at("03-04 08:00"), Some(at("03-04 08:30")));
        Reservation { schedule, overlaps: true, ..once }
    }

    fn holds(reservation: &Reservation, node: &str, from: &str, until: &str) -> bool {
        let until = (!until.is_empty()).then(|| at(until));
        reservation.holds(&node.parse().unwrap(), &["main".into()], at(from), until, &zurich())
    }

    #[test]
    fn each_schedule_holds_its_turns_and_no_other_time() {
        use Schedule::*;
        let cases = [
            (Once, "03-04 08:29", "03-04 09:00", true),
            (Once, "03-04 08:30", "", false),
            (Once, "03-04 07:00", "03-04 08:00", false),
            (Floating, "06-01 00:00", "06-01 00:01", true),
            (Hourly, "06-01 17:10", "06-01 17:11", true),
            (Hourly, "06-01 17:30", "06-01 18:00", false),
            (Daily, "03-03 00:00", "03-04 08:00", false),
            (Daily, "03-11 08:30", "03-12 08:00", false),
            (Daily, "03-11 08:30", "03-12 08:01", true),
            (Daily, "03-11 09:00", "", true),
            (Weekly, "03-04 08:30", "03-11 08:00", false),
            (Weekly, "03-18 08:10", "03-18 08:11", true),
            (Weekdays, "03-12 09:00", "03-15 08:00", false),
            (Weekdays, "03-12 09:00", "03-15 08:01", true),
            (Weekends, "03-07 09:00", "03-13 08:00", false),
            (Weekends, "03-07 09:00", "", true),
            // Summer time has begun.
            (Daily, "04-01 08:00", "04-01 08:01", true),
            (Daily, "04-01 08:30", "04-02 08:00", false),
        ];
        for (schedule, from, until, held) in cases {
            let found = holds(&morning(schedule), "n1", from, until);
            assert_eq!(found, held, "{schedule:?} from {from} until {until}");
        }
    }

    #[test]
    fn a_whole_partition_or_cluster_takes_in_nodes_that_are_not_listed() {
        let held = |scope| {
            holds(&Reservation { scope, ..morning(Schedule::Once) }, "n2", "03-04 08:00", "")
        };
        assert!(held(Scope::Cluster) && held(Scope::Partition("main".into())));
        assert!(!held(Scope::Listed) && !held(Scope::Partition("other".into())));
    }
}
