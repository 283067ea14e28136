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
#[derive(Clone, Copy, PartialEq)]
enum Author {
    Us,
    Rival,
    /// Slurm also takes an update to the value that is there already.
    Either,
}

/// The writes of a plan whose effects are there.
#[derive(Default)]
pub(super) struct Done<'w> {
    writes: Vec<(&'w PlannedWrite, Author)>,
    /// Whether another command has been seen to make the same writes.
    has_twin: bool,
}

impl Writer<'_> {
    pub(super) fn execute<'w>(&self, writes: &'w [PlannedWrite]) -> BookingResult<Done<'w>> {
        let mut done = Done::default();
        for write @ PlannedWrite { cluster, change, .. } in writes {
            let error = match self.write(cluster, change) {
                Ok(author) => {
                    done.writes.push((write, author));
                    done.has_twin |= author == Author::Rival;
                    continue;
                }
                Err(error) => error,
            };
            done.has_twin |=
                matches!(error, PortError::Refused(_)) && self.is_there(cluster, change);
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
            let error = self.undo(&done, error.into());
            return Err(match may_yet_apply {
                true => {
                    error.leaving(Leftover::MayYetApply(cluster.clone(), change.clone().into()))
                }
                false => error,
            });
        }
        Ok(done)
    }

    /// Makes writes that are not needed, and stops at the first that fails.
    pub(super) fn attempt(&self, writes: &[PlannedWrite]) {
        let _ = writes.iter().try_for_each(|it| self.write(&it.cluster, &it.change).map(drop));
    }

    /// Takes back `done` because of `cause`, from the last write to one that cannot be taken back.
    /// What a rival may have written stays. Returns the cause, with whatever still stands.
    pub(super) fn undo(&self, done: &Done<'_>, mut cause: BookingError) -> BookingError {
        let (mut not_undone, mut silent, mut is_shared) = (Vec::new(), Vec::new(), false);
        for (PlannedWrite { cluster, undo, .. }, author) in done.writes.iter().rev() {
            let Some(undo) = undo else {
                cause = cause.leaving(Leftover::PartlyDone);
                break;
            };
            if done.has_twin && *author != Author::Us {
                is_shared = true;
                continue;
            }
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
        if is_shared {
            cause = cause.leaving(Leftover::SharedWithRival);
        }
        if not_undone.is_empty() { cause } else { cause.leaving(Leftover::NotUndone(not_undone)) }
    }

    fn is_there(&self, id: &ClusterId, change: &Change) -> bool {
        let all = || self.slurm.reservations(self.config.cluster(id)?).ok();
        matches!(change, Change::CreateReservation(_))
            && all().is_some_and(|all| has_effect(change, &all))
    }

    /// A write counts as made if its effect is there, whoever made it and whatever Slurm answered.
    fn write(&self, id: &ClusterId, change: &Change) -> PortResult<Author> {
        let unknown = || PortError::Refused(format!("{id} is not in clusters.ini"));
        let cluster = self.config.cluster(id).ok_or_else(unknown)?;
        (self.before_writing)();
        let author = match change {
            Change::MoveReservation(..)
            | Change::SetReservationEnd(..)
            | Change::SetReservationComment(..) => Author::Either,
            _ => Author::Us,
        };
        match self.slurm.apply(cluster, change) {
            Ok(()) => Ok(author),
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
                    _ => author,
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
