//! Lost jobs as the status shows them. These doc comments are also the CRD's descriptions.

use chrono::{DateTime, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GUARD_STATE_LINK, GuardReport, JobId};

/// Keeps the status small whatever the ids are. The volume has them all.
const MAX_RANGES: usize = 40;

/// Jobs that Slurm acknowledged, but had not saved when it crashed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LostJobs {
    /// The latest crashes that the guard has on record, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent: Vec<Crash>,
    /// Why the guard cannot look for lost jobs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
}

/// What one crash lost.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Crash {
    /// The start of the guard that found the jobs. It names the directory of their scripts.
    pub term: u64,
    /// When the controller learned of them.
    pub time: DateTime<Utc>,
    /// How many there are.
    pub count: u32,
    /// Their ids, such as 2-5,9.
    pub ids: String,
}

impl LostJobs {
    /// What the guard reports, dated as it was in `previous`. `None` if there is nothing to tell.
    pub(crate) fn of(
        report: &GuardReport,
        previous: Option<&Self>,
        now: DateTime<Utc>,
    ) -> Option<Self> {
        let recent = report.losses.iter().filter(|loss| !loss.jobs.is_empty()).map(|loss| {
            let (term, ids) = (loss.term.0, ranges(&loss.jobs));
            let mut known = previous.iter().flat_map(|previous| &previous.recent);
            let known = known.find(|crash| crash.term == term);
            let time = known.map_or(now.trunc_subsecs(0), |crash| crash.time);
            Crash { term, time, count: loss.jobs.len().try_into().unwrap_or(u32::MAX), ids }
        });
        let lost = Self { recent: recent.collect(), unchecked: report.unchecked.clone() };
        (lost != Self::default()).then_some(lost)
    }

    /// The reason and the note of an Event for each thing that `previous` did not say.
    pub fn news_since(&self, previous: Option<&Self>) -> Vec<(&'static str, String)> {
        let told = |crash: &Crash| {
            previous.is_some_and(|old| old.recent.iter().any(|each| each.term == crash.term))
        };
        let crashes =
            self.recent.iter().filter(|crash| !told(crash)).map(|Crash { ids, term, .. }| {
                let place = format!("{GUARD_STATE_LINK}/lost-jobs/term.{term}");
                (
                    "JobsLost",
                    format!(
                        "a crash or a restore lost the jobs {ids}; their scripts are in {place}"
                    ),
                )
            });
        let said = previous.and_then(|old| old.unchecked.as_ref());
        let unchecked = self.unchecked.iter().filter(|why| Some(*why) != said);
        let unchecked =
            unchecked.map(|why| ("LostJobsUnchecked", format!("cannot look for lost jobs: {why}")));
        crashes.chain(unchecked).collect()
    }
}

fn ranges(ids: &[JobId]) -> String {
    let runs = ids.chunk_by(|one, next| one.0.checked_add(1) == Some(next.0));
    let texts = runs.take(MAX_RANGES + 1).enumerate().filter_map(|(index, run)| match run {
        _ if index == MAX_RANGES => Some("...".to_owned()),
        [first, .., last] => Some(format!("{first}-{last}")),
        _ => run.first().map(JobId::to_string),
    });
    texts.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::super::{Loss, Term};
    use super::*;

    fn loss(term: u64, ids: impl IntoIterator<Item = u32>) -> Loss {
        Loss { term: Term(term), jobs: ids.into_iter().map(JobId).collect() }
    }

    #[test]
    fn each_crash_is_dated_and_announced_once() {
        let (then, mut report) = (DateTime::UNIX_EPOCH, GuardReport::default());
        assert_eq!(LostJobs::of(&report, None, then), None);

        report.losses.push(loss(2, [2, 3, 4, 9]));
        let first = LostJobs::of(&report, None, then).unwrap();
        assert_eq!((&*first.recent[0].ids, first.recent[0].count), ("2-4,9", 4));

        report.losses.push(loss(5, [20]));
        report.unchecked = Some("a new format".to_owned());
        let second = LostJobs::of(&report, Some(&first), then + TimeDelta::hours(1)).unwrap();
        assert_eq!(second.recent[0], first.recent[0]);
        let news = second.news_since(Some(&first));
        assert!(matches!(news[..], [("JobsLost", _), ("LostJobsUnchecked", _)]), "{news:?}");
        assert!(news[0].1.contains("jobs 20;"));
        assert_eq!(second.news_since(Some(&second)), []);
    }

    #[test]
    fn scattered_ids_do_not_bloat_the_status() {
        let text = ranges(&loss(1, (0..100_000).step_by(2)).jobs);
        assert!(text.len() < 200 && text.ends_with(",78,..."), "{text}");
    }
}
