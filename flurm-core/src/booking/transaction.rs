//! Carries out a plan's writes, and takes them back if one fails.

use super::plan::Step;
use super::{BookingError, Decision, Desk};
use crate::ClusterId;
use crate::ports::{PortError, PortResult};
use crate::slurm::{Change, Reservation};

impl Desk<'_> {
    pub(super) fn execute(&self, steps: &[Step]) -> Decision<()> {
        for (index, step) in steps.iter().enumerate() {
            let Err(error) = self.write(&step.cluster, &step.change) else { continue };
            let error = match (&step.change, error) {
                // Deleting the trigger also cancels a job that was queued after all.
                (Change::QueueWakeJob(..), error) => PortError::Unreachable(format!(
                    "{error}\n  wake the node with scontrol update nodename=NODE state=power_up, \
                     and book again"
                )),
                (_, error) => error,
            };
            let is_open = matches!(error, PortError::MaybeApplied(_));
            return Err(match self.undo(&steps[..index], error.into()) {
                // A controller that was only slow still carries the write out.
                error if is_open => BookingError::Unfinished(format!(
                    "{error}\n  {} may yet {}: check with flurm-reserve list",
                    step.cluster, step.change
                )),
                error => error,
            });
        }
        Ok(())
    }

    /// Takes back `done` because of `cause`, and says what stands if that cannot be.
    pub(super) fn undo(&self, done: &[Step], cause: BookingError) -> BookingError {
        let Some(undos) = done.iter().map(|step| step.undo.as_ref()).collect::<Option<Vec<_>>>()
        else {
            return BookingError::Unfinished(format!(
                "{cause}\n  some changes were made: run the command again to finish"
            ));
        };
        let (mut left, mut silent) = (String::new(), Vec::new());
        for (step, undo) in done.iter().zip(undos).rev() {
            // A dead controller takes seconds over each write, so it gets one.
            let outcome =
                (!silent.contains(&&step.cluster)).then(|| self.write(&step.cluster, undo));
            match outcome {
                Some(Ok(())) => continue,
                Some(Err(PortError::Refused(_))) | None => {}
                Some(Err(_)) => silent.push(&step.cluster),
            }
            left.push_str(&format!("\n  still to do in {}: {undo}", step.cluster));
        }
        if left.is_empty() { cause } else { BookingError::Unfinished(format!("{cause}{left}")) }
    }

    /// A write counts as made if its effect is there, whoever made it and whatever Slurm answered.
    pub(super) fn write(&self, id: &ClusterId, change: &Change) -> PortResult<()> {
        let unknown = || PortError::Refused(format!("{id} is not in clusters.ini"));
        let cluster = self.config.cluster(id).ok_or_else(unknown)?;
        (self.before_writing)();
        match self.slurm.apply(cluster, change) {
            Ok(()) => Ok(()),
            Err(error @ PortError::Unreachable(_)) => Err(error),
            // The reservation of that name is a rival's.
            Err(error @ PortError::Refused(_))
                if matches!(change, Change::CreateReservation(_)) =>
            {
                Err(error)
            }
            // To those without rights, PrivateData makes every reservation look deleted.
            Err(error @ PortError::Refused(_)) if !self.requester.runs_as_root => Err(error),
            Err(error) => match self.slurm.reservations(cluster) {
                Ok(all) if has_effect(change, &all) => Ok(()),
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
        _ => false,
    }
}
