//! Carries out a plan's writes, and takes them back if one fails.

use super::error::{BookingError, BookingResult, Leftover};
use super::plan::PlannedWrite;
use crate::ClusterId;
use crate::config::Config;
use crate::ports::{PortError, PortResult, Slurm};
use crate::slurm::{Change, Reservation};

pub(super) struct Writer<'a> {
    pub(super) config: &'a Config,
    pub(super) slurm: &'a dyn Slurm,
    pub(super) before_writing: &'a dyn Fn(),
    pub(super) as_root: bool,
}

/// Whose doing it is that a write's effect is there.
#[derive(PartialEq)]
enum Author {
    Us,
    Rival,
}

impl Writer<'_> {
    /// Gives the writes that no rival had made already. Only those are ours to take back.
    pub(super) fn execute<'w>(
        &self,
        writes: &'w [PlannedWrite],
    ) -> BookingResult<Vec<&'w PlannedWrite>> {
        let mut own = Vec::new();
        for write @ PlannedWrite { cluster, change, .. } in writes {
            let error = match self.write(cluster, change) {
                Ok(author) => {
                    own.extend((author == Author::Us).then_some(write));
                    continue;
                }
                Err(error) => error,
            };
            let error = match change {
                // Deleting the trigger also cancels a job that was queued after all.
                Change::QueueWakeJob(..) => PortError::Unreachable(format!(
                    "{error}\n  wake the node with scontrol update nodename=NODE state=power_up, \
                     and book again"
                )),
                _ => error,
            };
            // A controller that was only slow still carries the write out.
            let may_yet_apply = matches!(error, PortError::MaybeApplied(_));
            let error = self.undo(&own, error.into());
            return Err(match may_yet_apply {
                true => {
                    error.leaving(Leftover::MayYetApply(cluster.clone(), change.clone().into()))
                }
                false => error,
            });
        }
        Ok(own)
    }

    /// Makes writes that are not needed, and stops at the first that fails.
    pub(super) fn attempt(&self, writes: &[PlannedWrite]) {
        let _ = writes.iter().try_for_each(|it| self.write(&it.cluster, &it.change).map(drop));
    }

    /// Takes back `done` because of `cause`, from the last write to one that cannot be taken back.
    /// Returns the cause, with whatever still stands.
    pub(super) fn undo(&self, done: &[&PlannedWrite], mut cause: BookingError) -> BookingError {
        let (mut not_undone, mut silent) = (Vec::new(), Vec::new());
        for PlannedWrite { cluster, undo, .. } in done.iter().rev() {
            let Some(undo) = undo else {
                cause = cause.leaving(Leftover::PartlyDone);
                break;
            };
            // Each write to a dead controller takes seconds, so it is tried only once.
            match (!silent.contains(&cluster)).then(|| self.write(cluster, undo)) {
                Some(Ok(_)) => continue,
                // A rival has put the trigger back already.
                Some(Err(PortError::Refused(_))) if self.is_there(cluster, undo) => continue,
                Some(Err(PortError::Refused(_))) | None => {}
                Some(Err(_)) => silent.push(cluster),
            }
            not_undone.push((cluster.clone(), undo.clone()));
        }
        if not_undone.is_empty() { cause } else { cause.leaving(Leftover::NotUndone(not_undone)) }
    }

    fn is_there(&self, id: &ClusterId, change: &Change) -> bool {
        let all = self.config.cluster(id).and_then(|it| self.slurm.reservations(it).ok());
        matches!(change, Change::CreateReservation(_))
            && all.is_some_and(|all| has_effect(change, &all))
    }

    /// A write counts as made if its effect is there, whoever made it and whatever Slurm answered.
    fn write(&self, id: &ClusterId, change: &Change) -> PortResult<Author> {
        let unknown = || PortError::Refused(format!("{id} is not in clusters.ini"));
        let cluster = self.config.cluster(id).ok_or_else(unknown)?;
        (self.before_writing)();
        match self.slurm.apply(cluster, change) {
            Ok(()) => Ok(Author::Us),
            Err(error @ PortError::Unreachable(_)) => Err(error),
            // The reservation of that name is a rival's.
            Err(error @ PortError::Refused(_))
                if matches!(change, Change::CreateReservation(_)) =>
            {
                Err(error)
            }
            // To those without rights, PrivateData makes every reservation look deleted.
            Err(error @ PortError::Refused(_)) if !self.as_root => Err(error),
            Err(error) => match self.slurm.reservations(cluster) {
                Ok(all) if has_effect(change, &all) => Ok(match error {
                    PortError::Refused(_) => Author::Rival,
                    _ => Author::Us,
                }),
                _ => Err(error),
            },
        }
    }
}

fn has_effect(change: &Change, all: &[Reservation]) -> bool {
    let find = |name: &String| all.iter().find(|it| it.name == *name);
    match change {
        Change::CreateReservation(new) => find(&new.name).is_some_and(|it| it.nodes == new.nodes),
        Change::DeleteReservation(name) => find(name).is_none(),
        Change::MoveReservation(name, start) => find(name).is_some_and(|it| it.start == *start),
        Change::SetReservationEnd(name, end) => find(name).is_some_and(|it| it.end == Some(*end)),
        Change::SetReservationComment(name, text) => {
            find(name).is_some_and(|it| it.comment.as_ref() == Some(text))
        }
        _ => false,
    }
}
