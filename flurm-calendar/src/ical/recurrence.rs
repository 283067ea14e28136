//! Events that come again.

use std::collections::{BTreeMap, HashSet};

use chrono::{NaiveDate, TimeDelta};
use flurm_core::Timestamp;
use icalendar::parser::Component;

use super::moment::Moment;
use super::rule::follow;
use super::time::Zones;
use super::{properties, value};

/// The occurrences of one event.
pub(super) struct Series<'a> {
    zones: &'a Zones<'a>,
    first: Moment,
    rules: Vec<String>,
    added: Vec<Moment>,
    left_out: HashSet<Timestamp>,
    days_left_out: HashSet<NaiveDate>,
}

impl<'a> Series<'a> {
    /// None for an event that comes once.
    pub(super) fn of(
        event: &Component<'_>,
        first: &Moment,
        zones: &'a Zones<'a>,
    ) -> Result<Option<Self>, String> {
        let listed =
            |name| properties(event, name).map(Moment::all_of).collect::<Result<Vec<_>, _>>();
        let (added, left_out) = (listed("RDATE")?.concat(), listed("EXDATE")?.concat());
        let rules: Vec<_> = properties(event, "RRULE").map(|it| it.val.to_string()).collect();
        if value(event, "EXRULE").is_some() {
            return Err(
                "it has an EXRULE, which iCalendar has dropped: delete those occurrences".into()
            );
        }
        if rules.is_empty() && added.is_empty() {
            return Ok(None);
        }
        let (days, times): (Vec<_>, Vec<_>) = left_out.iter().partition(|it| it.is_a_date);
        Ok(Some(Self {
            zones,
            first: first.clone(),
            rules,
            added,
            left_out: times.into_iter().map(|it| zones.instant(it)).collect::<Result<_, _>>()?,
            days_left_out: days.into_iter().map(|it| it.local.date()).collect(),
        }))
    }

    /// Those that begin by `horizon`, in order, each also as an instant.
    pub(super) fn starts(&self, horizon: Timestamp) -> Result<Vec<(Moment, Timestamp)>, String> {
        let mut all = BTreeMap::new();
        for start in self.added.iter().chain([&self.first]) {
            all.insert(self.zones.instant(start)?, start.clone());
        }
        for rule in &self.rules {
            let (readings, until) =
                follow(rule, self.first.local, horizon.utc().naive_utc() + TimeDelta::days(1))?;
            let until = until.map(|it| self.last_instant(it)).transpose()?;
            for start in readings.into_iter().map(|local| self.first.at(local)) {
                let instant = self.zones.instant(&start)?;
                all.extend(until.is_none_or(|until| instant <= until).then_some((instant, start)));
            }
        }
        let is_kept = |(instant, start): &(Timestamp, Moment)| {
            *instant <= horizon
                && !self.left_out.contains(instant)
                && !self.days_left_out.contains(&start.local.date())
        };
        Ok(all.into_iter().filter(is_kept).map(|(instant, start)| (start, instant)).collect())
    }

    fn last_instant(&self, until: Moment) -> Result<Timestamp, String> {
        self.zones.instant(&match until.is_a_date {
            true => self.first.at(until.local + TimeDelta::seconds(86_399)),
            false => until,
        })
    }
}
