//! What a node waits for, and whether that has gone on too long.

use super::defect::Defect;
use super::misfit::partition_name;
use super::trace::NodeInCluster;
use super::{Alert, Fleet, Loan, LoanPhase, Misfit, Node, Window};
use crate::config::Place;
use crate::slurm::Notice;
use crate::{Feature, Timestamp};

const JOBS: &str = "jobs are still running";
const PAUSED: &str = "its agent is paused: run flurm-agent resume on it";

impl Fleet<'_> {
    pub(super) fn diagnose(
        &self,
        node: &mut Node,
        last: &NodeInCluster<'_>,
        seen: &[NodeInCluster<'_>],
    ) {
        node.defect = node.place.as_ref().and_then(|place| self.defect(node, place, last.view));
        let (reason, deadline) = match node.place {
            None => self.on_the_way(node, seen),
            Some(_) => self.in_place(node, last),
        };
        let overdue = deadline.filter(|deadline| *deadline < self.now).map(|_| Alert::Overdue);
        let (hindered, hindrance) = self.hindrance(node).unzip();
        // A failure is of the past, and must not hide that the node is now dead.
        let is_dead = hindered.is_some() && node.defect == Some(Defect::Down);
        (node.alert, node.reason) = match &node.notice {
            Some(Notice::Failed(cause)) if !is_dead => (Some(Alert::Failed), Some(cause.clone())),
            _ => (overdue.or(hindered), hindrance.or(reason)),
        };
    }

    /// What needs a person at once, however much time there is left.
    fn hindrance(&self, node: &Node) -> Option<(Alert, String)> {
        if let Some(defect) = self.relevant_defect(node) {
            return Some((Alert::Broken, defect.to_string()));
        }
        if node.is_paused() && !node.loans.is_empty() {
            return Some((Alert::Paused, PAUSED.into()));
        }
        let foreseen = || node.loans.iter().find_map(|loan| self.blockage(node, loan));
        let said = node.waiting_for().filter(|_| !node.loans.is_empty());
        Some((Alert::Blocked, said.or_else(foreseen)?))
    }

    /// Whether the node has yet to leave for this loan, and will not without a person.
    pub(crate) fn cannot_go(&self, node: &Node, loan: &Loan) -> bool {
        let is_broken = self.relevant_defect(node).is_some_and(Defect::is_the_nodes);
        let is_held_up = node.is_paused() || node.alert == Some(Alert::Overdue);
        !loan.has_left() && (is_broken || is_held_up || self.blockage(node, loan).is_some())
    }

    /// Whether the node is at its borrower for this loan, and will run no job there without a person.
    pub(crate) fn has_broken_down(&self, node: &Node, loan: &Loan) -> bool {
        let is_broken = self.relevant_defect(node).is_some_and(Defect::is_the_nodes);
        match loan.phase {
            LoanPhase::Lent => is_broken && !self.may_recover(node),
            LoanPhase::InTransit => node.alert == Some(Alert::Overdue),
            _ => false,
        }
    }

    /// What would have a booking refused, were it made now.
    fn blockage(&self, node: &Node, loan: &Loan) -> Option<String> {
        let place = self.config.place(loan.to.as_str())?;
        if loan.has_left() || node.place.as_ref() == Some(&loan.to) {
            return None;
        }
        let window = loan.window().rest(self.now);
        let is_asked_here = loan.asking.iter().any(|it| it.cluster == node.cluster);
        let from = node.place.as_ref().filter(|_| is_asked_here).or(node.home.as_ref());
        let misfit = self.misfit(place, window).or_else(|| self.node_misfit(node, from, &loan.to));
        misfit
            .map(|misfit| misfit.with_fix())
            .or_else(|| Some(self.fixed_home(node, place, loan.end.is_none())?.to_string()))
            .or_else(|| Some(format!("its loan runs into {}", self.claim(node, &loan.to, window)?)))
    }

    /// Why no node could run jobs at `place` in `window`.
    pub(crate) fn misfit(&self, place: Place<'_>, window: Window) -> Option<Misfit> {
        let view = self.view(&place.cluster.id).ok()?;
        let setup = view.setup.as_ref()?;
        // A partition that is closed today may well be open by a later start.
        let closed = || setup.closed(place.cluster, partition_name(place));
        Misfit::of_name(place.cluster, &setup.settings)
            .or_else(|| view.partition_misfit(place))
            .or_else(|| closed().filter(|_| window.start <= self.now))
    }

    /// Why this node could run no jobs at `to`, or might never get there `from` where it is then.
    pub(crate) fn node_misfit(
        &self,
        node: &Node,
        from: Option<&Feature>,
        to: &Feature,
    ) -> Option<Misfit> {
        let place = self.config.place(to.as_str())?;
        let view = self.view(&place.cluster.id).ok();
        let misfit = view.and_then(|view| view.misfits(place, &node.record).into_iter().next());
        misfit.or_else(|| [to].into_iter().chain(from).find_map(|it| self.stranding(node, it)))
    }

    /// Whether power saving could switch the node off at `place` while it is drained for its move.
    fn stranding(&self, node: &Node, place: &Feature) -> Option<Misfit> {
        let view = self.view(&self.cluster_of(place)?.id).ok()?;
        let settings = view.settings().filter(|it| it.saves_power())?;
        let may_strand = settings.may_strand(&node.name, &self.partitions_at(node, place));
        may_strand.then(|| Misfit::MaySleepDrained(view.cluster.id.clone()))
    }

    /// When a move that can begin at `start` is surely late.
    fn deadline(&self, to: Option<&Feature>, start: Timestamp) -> Timestamp {
        let arrives = to.map_or(start, |to| start + self.config.lead_time(to));
        arrives + self.config.agent().arrival_timeout
    }

    fn on_the_way(
        &self,
        node: &Node,
        seen: &[NodeInCluster<'_>],
    ) -> (Option<String>, Option<Timestamp>) {
        let Some(to) = &node.heading else {
            return (Some("parked, with no sign of where it went".into()), None);
        };
        let drained = seen.iter().filter_map(|it| it.record.reason_time).max();
        let due = node.loan().map(|loan| match loan.phase {
            LoanPhase::Returning => loan.end.unwrap_or(loan.start),
            _ => loan.start,
        });
        let since = drained.max(due.filter(|due| *due <= self.now)).or(node.record.slurmd_start);
        let reason = match node.record.is_away() {
            true => format!("it has not registered for {to} yet"),
            false => format!("it is being verified for {to}"),
        };
        (Some(reason), since.map(|since| self.deadline(Some(to), since)))
    }

    fn in_place(
        &self,
        node: &Node,
        here: &NodeInCluster<'_>,
    ) -> (Option<String>, Option<Timestamp>) {
        let record = &node.record;
        let defect = node.defect.as_ref();
        let silence = defect.filter(|it| matches!(it, Defect::Down | Defect::Silent));
        let pause = node.is_paused().then(|| PAUSED.to_owned());
        let obstacle = node.waiting_for().or(silence.map(Defect::to_string)).or(pause);
        let asleep = record.is_asleep().then(|| {
            format!("it is asleep: scontrol update nodename={} state=power_up wakes it", node.name)
        });
        let jobs = record.is_busy().then(|| JOBS.to_owned());
        let slot = || {
            let limit = self.config.policy(node.cluster.as_str()).max_rebooting?;
            self.waits_its_turn(here)
                .then(|| format!("max_rebooting is {limit}: it waits its turn"))
        };
        let late = |to, start| Some(self.deadline(Some(to), start));
        match (node.phase, node.loan()) {
            (LoanPhase::Draining, Some(loan)) if loan.phase == LoanPhase::Draining => {
                // Jobs may take as long as they like. Only a person cures the rest.
                let deadline = obstacle.as_ref().and(late(&loan.to, loan.start));
                (obstacle.or(jobs).or_else(slot), deadline)
            }
            (LoanPhase::Draining, _) => {
                let deadline = record.reason_time.filter(|_| obstacle.is_some());
                let reason = obstacle.unwrap_or("no move is due any more: it will reopen".into());
                (Some(reason), deadline.map(|since| self.deadline(None, since)))
            }
            (LoanPhase::Returning, Some(loan)) => {
                let turn = slot().filter(|_| obstacle.is_none() && jobs.is_none());
                let deadline =
                    node.home.as_ref().zip(loan.end).and_then(|(home, end)| late(home, end));
                (obstacle.or(jobs).or(asleep).or(turn.clone()), deadline.filter(|_| turn.is_none()))
            }
            (LoanPhase::Booked, Some(loan)) if loan.start <= self.now => {
                let unseen = if obstacle.is_some() {
                    loan.start
                } else {
                    loan.start + self.config.agent().interval
                };
                let reason =
                    obstacle.or(asleep).unwrap_or("its agent has not begun the move".into());
                (Some(reason), late(&loan.to, unseen))
            }
            _ => (obstacle.or(defect.map(Defect::to_string)), None),
        }
    }
}
