//! Booking nodes, and changing their loans.
//!
//! A [`Desk`] observes the [`Fleet`], has a pure function make a [`Plan`], and carries it out.
//! Slurm has no transactions, so a plan that fails half way is undone.

mod amend;
mod clash;
mod destination;
mod hardware;
mod pick;
mod plan;
mod policy;
mod replace;
mod request;
mod select;
#[cfg(test)]
mod tests;
mod transaction;
mod wake;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

pub use amend::Amendment;
pub use hardware::{Constraint, GresWish};
pub use plan::{Outcome, Plan};
pub use policy::Requester;
pub use request::{End, Request, Start, Wanted};
pub use select::Selection;

use crate::Zone;
use crate::config::{Cluster, Config};
use crate::fleet::{Fleet, Observer};
use crate::ports::{Clock, PortError, Slurm};

/// How often a booking starts again when a rival got to its nodes first.
const ATTEMPTS: u32 = 4;

/// Why nothing was booked or changed. The text has the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BookingError {
    /// The request makes no sense, whatever the clusters hold.
    #[error("{0}")]
    Invalid(String),
    /// The fleet or the policy does not allow it.
    #[error("{0}")]
    Refused(String),
    /// A controller failed, and every change was undone.
    #[error(transparent)]
    Port(#[from] PortError),
    /// A controller failed, and some changes stand or may yet be made.
    #[error("{0}")]
    Unfinished(String),
}

type Decision<T> = Result<T, BookingError>;

fn refuse<T>(message: impl Into<String>) -> Decision<T> {
    Err(BookingError::Refused(message.into()))
}

/// Books nodes and changes loans for one person.
#[derive(Clone, Copy)]
pub struct Desk<'a> {
    config: &'a Config,
    zone: &'a Zone,
    slurm: &'a dyn Slurm,
    clock: &'a dyn Clock,
    requester: &'a Requester,
    before_writing: &'a dyn Fn(),
}

/// All that a plan depends on.
#[derive(Clone, Copy)]
struct Scene<'a> {
    fleet: &'a Fleet<'a>,
    zone: &'a Zone,
    requester: &'a Requester,
}

impl<'a> Desk<'a> {
    /// A desk that names reservations, and words its errors, in `zone`.
    pub fn new(
        config: &'a Config,
        zone: &'a Zone,
        slurm: &'a dyn Slurm,
        clock: &'a dyn Clock,
        requester: &'a Requester,
    ) -> Self {
        Self { config, zone, slurm, clock, requester, before_writing: &|| () }
    }

    /// Has `notice` called before each write. From the first on, stopping leaves things half done.
    #[must_use]
    pub fn before_writing(self, notice: &'a dyn Fn()) -> Self {
        Self { before_writing: notice, ..self }
    }

    /// Reads every cluster.
    pub fn fleet(&self) -> Fleet<'a> {
        self.observer().observe(&[], |_| true)
    }

    /// Reads only the nodes and reservations, which takes fewer calls than [`Desk::fleet`].
    ///
    /// This misses a node that a cluster's partitions or topology keep from working.
    pub fn quick_fleet(&self) -> Fleet<'a> {
        self.observer().observe(&[], |_| false)
    }

    fn observer(&self) -> Observer<'a, 'a> {
        let Self { config, slurm, clock, zone, .. } = *self;
        Observer { config, slurm, clock, zone, as_root: self.requester.runs_as_root }
    }

    fn jobs(&self, fleet: &Fleet<'_>) -> Decision<pick::Jobs> {
        let read = |cluster: &Cluster| Ok((cluster.id.clone(), self.slurm.jobs(cluster, None)?));
        fleet.views.iter().map(|view| read(view.cluster)).collect()
    }

    fn scene(&self, fleet: &'a Fleet<'a>) -> Scene<'a> {
        Scene { fleet, zone: self.zone, requester: self.requester }
    }

    /// What [`Desk::book`] would do.
    pub fn plan(&self, request: &Request) -> Decision<Plan> {
        request.check(self.config, self.zone, self.clock.now())?;
        let place = self.config.find_place(request.to.as_str()).map_err(request::invalid)?;
        let fleet = self.observer().observe(&[], |cluster| cluster.id == place.cluster.id);
        fleet.view(&place.cluster.id)?;
        let plan = self.scene(&fleet).book(request, place, &self.jobs(&fleet)?)?;
        self.with_wake_jobs(&fleet, plan)
    }

    /// Books every node of the request, or none.
    pub fn book(&self, request: &Request) -> Decision<Plan> {
        let mut attempt = 1;
        loop {
            let plan = self.plan(request)?;
            match self.commit(&plan) {
                Ok(()) => return Ok(plan),
                // Only a rival's change makes the next plan differ, or explains the refusal.
                Err(BookingError::Refused(_) | BookingError::Port(PortError::Refused(_)))
                    if attempt < ATTEMPTS => {}
                Err(error) => return Err(error),
            }
            // A random pause keeps two rivals that both stepped back from colliding again.
            let spread = RandomState::new().hash_one(attempt) % 8;
            self.clock.sleep(Duration::from_millis(25 * spread * u64::from(attempt)));
            attempt += 1;
        }
    }

    /// Slurm keeps two loans apart, but neither permanent moves nor quotas. Each rival writes and
    /// then reads, so at least one of two sees the other and steps back.
    fn commit(&self, plan: &Plan) -> Decision<()> {
        self.execute(&plan.steps)?;
        let fleet = self.observer().observe(&Vec::from_iter(plan.reservations()), |_| false);
        self.scene(&fleet).confirm(plan).map_err(|error| self.undo(&plan.steps, error))?;
        self.take_precautions(plan);
        Ok(())
    }

    /// What [`Desk::amend`] would do to this fleet.
    pub fn plan_amendment(
        &self,
        fleet: &Fleet<'_>,
        selection: &Selection,
        amendment: Amendment,
    ) -> Decision<Plan> {
        let scene = Scene { fleet, zone: self.zone, requester: self.requester };
        self.with_wake_jobs(fleet, scene.amend(selection, amendment)?)
    }

    /// Changes loans. Running it again finishes what an interrupted run began.
    pub fn amend(&self, selection: &Selection, amendment: Amendment) -> Decision<Plan> {
        let mut plan = self.plan_amendment(&self.quick_fleet(), selection, amendment)?;
        self.execute(&plan.steps)?;
        // A node makes its return trigger and then reads the asking one. We did the opposite, so
        // one of us sees the other's change.
        let fleet = self.quick_fleet();
        if matches!(amendment, Amendment::ExtendBy(_) | Amendment::ExtendTo(_)) {
            let confirmed = self.scene(&fleet).confirm_extension(&plan);
            confirmed.map_err(|error| self.undo(&plan.steps, error))?;
        }
        let late = self.scene(&fleet).catch_up(&plan);
        self.execute(&late)?;
        self.take_precautions(&plan);
        plan.steps.extend(late);
        Ok(plan)
    }
}
