//! What a node waits for, and whether that has gone on too long.

use super::trace::Sighting;
use super::{Alert, Fleet, Node, Phase};
use crate::slurm::{NodeRecord, Notice};
use crate::{Feature, Timestamp, printable};

const JOBS: &str = "jobs are still running";

impl Fleet<'_> {
    pub(super) fn diagnose(&self, node: &mut Node, last: &Sighting<'_>, seen: &[Sighting<'_>]) {
        let (reason, deadline) = match node.place {
            None => self.on_the_way(node, seen),
            Some(_) => self.in_place(node, last),
        };
        node.alert = deadline.filter(|deadline| *deadline < self.now).map(|_| Alert::Overdue);
        node.reason = reason;
        if let Some(Notice::Failed(failure)) = notice(last) {
            (node.alert, node.reason) = (Some(Alert::Failed), Some(failure));
        }
    }

    /// When a move that can begin at `start` is surely late.
    fn deadline(&self, to: Option<&Feature>, start: Timestamp) -> Timestamp {
        let arrives = to.map_or(start, |to| start + self.config.lead_time(to));
        arrives + self.config.agent().arrival_timeout
    }

    fn on_the_way(
        &self,
        node: &Node,
        seen: &[Sighting<'_>],
    ) -> (Option<String>, Option<Timestamp>) {
        let Some(to) = &node.heading else {
            return (Some("parked, with no sign of where it went".into()), None);
        };
        let drained = seen.iter().filter_map(|it| it.record.reason_time).max();
        let due = node.loan().map(|loan| match loan.phase {
            Phase::Returning => loan.end.unwrap_or(loan.start),
            _ => loan.start,
        });
        let since = drained.max(due.filter(|due| *due <= self.now)).or(node.record.slurmd_start);
        let reason = match node.record.is_parked() {
            true => format!("it has not registered for {to} yet"),
            false => format!("it is being verified for {to}"),
        };
        (Some(reason), since.map(|since| self.deadline(Some(to), since)))
    }

    fn in_place(&self, node: &Node, here: &Sighting<'_>) -> (Option<String>, Option<Timestamp>) {
        let record = &node.record;
        let obstacle = notice(here)
            .filter(|it| !matches!(it, Notice::Failed(_)))
            .map(|it| it.cause().to_owned())
            .or_else(|| silence(record));
        let jobs = record.is_busy().then(|| JOBS.to_owned());
        let slot = || {
            let limit = self.config.policy(node.cluster.as_str()).max_rebooting?;
            self.waits_its_turn(here)
                .then(|| format!("max_rebooting is {limit}: it waits its turn"))
        };
        let late = |to, start| Some(self.deadline(Some(to), start));
        match (node.phase, node.loan()) {
            (Phase::Draining, Some(loan)) if loan.phase == Phase::Draining => {
                // Jobs may take as long as they like. Only a person cures the rest.
                let deadline = obstacle.as_ref().and(late(&loan.to, loan.start));
                (obstacle.or(jobs).or_else(slot), deadline)
            }
            (Phase::Draining, _) => {
                let deadline = record.reason_time.filter(|_| obstacle.is_some());
                let reason = obstacle.unwrap_or("no move is due any more: it will reopen".into());
                (Some(reason), deadline.map(|since| self.deadline(None, since)))
            }
            (Phase::Returning, Some(loan)) => {
                let turn = slot().filter(|_| obstacle.is_none() && jobs.is_none());
                let deadline =
                    node.home.as_ref().zip(loan.end).and_then(|(home, end)| late(home, end));
                (obstacle.or(jobs).or(turn.clone()), deadline.filter(|_| turn.is_none()))
            }
            (Phase::Booked, Some(loan)) if loan.start <= self.now => {
                let unseen = if obstacle.is_some() {
                    loan.start
                } else {
                    loan.start + self.config.agent().interval
                };
                let reason = obstacle.unwrap_or("its agent has not begun the move".into());
                (Some(reason), late(&loan.to, unseen))
            }
            _ => {
                let drain = record.site_drain().map(|it| format!("drained: {}", printable(it)));
                (obstacle.or(drain), None)
            }
        }
    }
}

fn notice(seen: &Sighting<'_>) -> Option<Notice> {
    Notice::of(seen.record, seen.view.reservations_of(&seen.record.name))
}

fn silence(record: &NodeRecord) -> Option<String> {
    if record.has_state("DOWN") && record.site_drain().is_none() {
        return Some("it is down".into());
    }
    record.has_state("NOT_RESPONDING").then(|| "it has not answered its controller yet".into())
}
