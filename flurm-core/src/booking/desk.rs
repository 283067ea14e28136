//! Reads the clusters, has a plan made, and carries it out.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use super::amend::Amendment;
use super::draft::Draft;
use super::error::{BookingError, BookingResult, Leftover};
use super::obstacle::Denial;
use super::plan::{Outcome, Plan};
use super::planner::BookingPlanner;
use super::request::Request;
use super::requester::Requester;
use super::select::Selection;
use super::transaction::Writer;
use crate::Zone;
use crate::config::{Cluster, Config};
use crate::fleet::{Detail, Fleet, Goal, Loan, Observer};
use crate::ports::{Clock, Slurm};

/// How often a booking is tried while rivals get to its nodes first.
pub(super) const ATTEMPTS: u32 = 4;

/// When a change that a rival has come between is planned again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// Only if all of it was taken back: for a step from the present state, such as a shift.
    IfUndone,
    /// Also from a half-made state: for a goal that does not depend on it, such as a schedule.
    FromAnyState,
}

/// Books nodes and changes loans for one person, through any [`Slurm`] adapter.
///
/// It neither wakes nodes nor waits for them. The crate `flurm-site` adds that.
#[derive(Clone, Copy)]
pub struct Desk<'a> {
    config: &'a Config,
    zone: &'a Zone,
    slurm: &'a dyn Slurm,
    clock: &'a dyn Clock,
    requester: &'a Requester,
    before_writing: &'a dyn Fn(),
}

impl<'a> Desk<'a> {
    /// A desk that names reservations, and gives the times in its errors, in `zone`.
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
        self.observe(|_| Detail::Setup)
    }

    /// Reads only the nodes and reservations, which takes fewer calls than [`Desk::fleet`].
    ///
    /// This misses a node that a cluster's partitions or topology keep from working.
    pub fn quick_fleet(&self) -> Fleet<'a> {
        self.observe(|_| Detail::NodesAndReservations)
    }

    /// What [`Desk::book`] would do.
    pub fn plan(&self, request: &Request) -> BookingResult<Plan> {
        let to = request.check(self.config, self.zone, self.clock.now())?;
        let fleet = self.observe(|cluster| match cluster.id == to.cluster.id {
            true => Detail::Setup,
            false => Detail::Settings,
        });
        Draft::new(self.slurm, self.requester, fleet).plan_booking(request, to)
    }

    /// Books every node of the request, or none.
    pub fn book(&self, request: &Request) -> BookingResult<Plan> {
        self.despite_rivals(Retry::IfUndone, || Ok(self.carry_out(self.plan(request)?)))
    }

    /// Commits a draft to which `plan` has added, and starts again if a rival has come between.
    pub fn commit_afresh<E: From<BookingError>>(
        &self,
        retry: Retry,
        plan: impl Fn(&mut Draft<'a>) -> Result<(), E>,
    ) -> Result<Plan, E> {
        self.despite_rivals(retry, || {
            let mut draft = self.draft();
            plan(&mut draft).map(|()| self.commit(draft))
        })
    }

    /// `attempt_once` fails if no plan can be made, and else gives what came of carrying it out.
    fn despite_rivals<E: From<BookingError>>(
        &self,
        retry: Retry,
        attempt_once: impl Fn() -> Result<BookingResult<Plan>, E>,
    ) -> Result<Plan, E> {
        // It outranks a later error, which would say that nothing was changed.
        let mut unfinished = None;
        let mut attempt = 1;
        loop {
            let error = match attempt_once() {
                Ok(Ok(plan)) => return Ok(plan),
                Ok(Err(error)) => error,
                Err(unplanned) => return Err(unfinished.map_or(unplanned, E::from)),
            };
            if matches!(error, BookingError::Unfinished { .. }) {
                unfinished = Some(error.clone());
            }
            let may_retry = unfinished.is_none() || retry == Retry::FromAnyState;
            if !(may_retry && error.is_refusal() && attempt < ATTEMPTS) {
                return Err(unfinished.unwrap_or(error).into());
            }
            // A random pause keeps two rivals that both stepped back from colliding again.
            let spread = RandomState::new().hash_one(attempt) % 8;
            self.clock.sleep(Duration::from_millis(25 * spread * u64::from(attempt)));
            attempt += 1;
        }
    }

    /// What [`Desk::amend`] would do, once any node that it is to keep has arrived.
    pub fn plan_amendment(
        &self,
        selection: &Selection,
        amendment: Amendment,
    ) -> BookingResult<Plan> {
        Draft::new(self.slurm, self.requester, self.quick_fleet())
            .plan_amendment(selection, amendment)
    }

    /// Changes loans. Calling it again finishes what an interrupted call began.
    ///
    /// Keeping a node that is in transit is refused with
    /// [`MustArriveFirst`](super::Refusal::MustArriveFirst).
    pub fn amend(&self, selection: &Selection, amendment: Amendment) -> BookingResult<Plan> {
        let plan = self.plan_amendment(selection, amendment)?;
        plan.require_arrivals()?;
        self.carry_out(plan)
    }

    /// What [`Desk::replace`] would do.
    pub fn plan_replacement(&self, selection: &Selection) -> BookingResult<Plan> {
        self.draft().plan_replacement(selection)
    }

    /// Books a like node for each booked one that needs a person, and calls that one off.
    ///
    /// An empty selection means the bookings that asked for any nodes, and not for named ones.
    pub fn replace(&self, selection: &Selection) -> BookingResult<Plan> {
        self.carry_out(self.plan_replacement(selection)?)
    }

    /// Refuses unless the requester is an administrator.
    pub fn check_may_balance(&self) -> BookingResult<()> {
        match self.requester.is_administrator(self.config) {
            true => Ok(()),
            false => {
                Err(Denial::OnlyAdministratorsBalance { user: self.requester.name.clone() }.into())
            }
        }
    }

    /// Reads every cluster once, to plan any number of requests.
    pub fn draft(&self) -> Draft<'a> {
        Draft::new(self.slurm, self.requester, self.fleet())
    }

    /// Carries out a draft, and returns all its plans as one.
    ///
    /// If a write fails or a rival has come between, its bookings and extensions are undone, back
    /// to the last change of another kind. Returns and cancellations cannot be undone, so put those
    /// first.
    pub fn commit(&self, mut draft: Draft<'_>) -> BookingResult<Plan> {
        self.commit_all(draft.take_plans())
    }

    pub(crate) fn commit_all(&self, plans: Vec<Plan>) -> BookingResult<Plan> {
        // Each round is written, and then checked against rivals on one more reading. Only what
        // can be undone with them may follow bookings and extensions before that check.
        let (mut rounds, mut awaits_check) = (Vec::<Plan>::new(), false);
        for plan in plans {
            let needs_check = plan.has(Outcome::Booked) || plan.has(Outcome::Extended);
            let is_undoable = plan.undoable_writes() == plan.writes.len();
            match rounds.last_mut() {
                Some(round) if !awaits_check || (needs_check && is_undoable) => round.append(plan),
                _ => rounds.push(plan),
            }
            awaits_check = needs_check;
        }
        rounds.into_iter().try_fold(Plan::default(), |mut done, round| {
            done.append(self.carry_out(round).map_err(|error| match error {
                BookingError::Unfinished { .. } => error,
                _ if done.writes.is_empty() => error,
                _ => error.leaving(Leftover::PartlyDone),
            })?);
            Ok(done)
        })
    }

    /// What to wait for, so that the nodes of these loans take jobs where they are going.
    pub fn arrivals(&self, selection: &Selection) -> BookingResult<Vec<Goal>> {
        self.planner(&self.quick_fleet()).goals(selection, false)
    }

    /// What to wait for, so that the nodes of these loans take jobs at home again.
    pub fn returns(&self, selection: &Selection) -> BookingResult<Vec<Goal>> {
        self.planner(&self.quick_fleet()).goals(selection, true)
    }

    /// Writes the plan, reads the clusters again, and undoes it if a rival has come between.
    ///
    /// Slurm keeps two loans apart, but neither permanent moves nor quotas. Each rival writes and
    /// then reads, so at least one of two sees the other and steps back.
    fn carry_out(&self, mut plan: Plan) -> BookingResult<Plan> {
        if plan.loans.is_empty() {
            self.writer().execute(&plan.writes)?;
            return Ok(plan);
        }
        let writer = self.writer();
        let done = writer.execute(&plan.writes)?;
        let fleet = self.quick_fleet();
        // A node makes its return trigger and then reads the one that asks for it. We did the
        // opposite, so one of us sees the other's change.
        let late = self.planner(&fleet).catch_up(&plan);
        self.confirm(&plan, fleet).map_err(|error| writer.undo(&done, error))?;
        writer.execute(&plan.final_writes)?;
        writer.execute(&late)?;
        writer.attempt(&plan.optional_writes);
        plan.writes.extend(late);
        Ok(plan)
    }

    fn confirm(&self, plan: &Plan, mut written: Fleet<'_>) -> BookingResult<()> {
        self.planner(&written).confirm_names(plan)?;
        if plan.has(Outcome::Extended) {
            self.planner(&written).confirm_extension(plan)?;
        }
        let booked: Vec<&Loan> = plan.loans_that_are(Outcome::Booked).collect();
        if booked.is_empty() {
            return Ok(());
        }
        written.forget(booked.into_iter().chain(&plan.superseded));
        self.planner(&written).confirm(plan)
    }

    fn observe(&self, detail: impl Fn(&Cluster) -> Detail) -> Fleet<'a> {
        let Self { config, slurm, clock, zone, .. } = *self;
        let as_root = self.requester.runs_as_root;
        Observer { config, slurm, clock, zone, as_root }.observe(detail)
    }

    fn planner<'f>(&'f self, fleet: &'f Fleet<'f>) -> BookingPlanner<'f> {
        BookingPlanner { fleet, requester: self.requester }
    }

    fn writer(&self) -> Writer<'a> {
        let Self { config, slurm, before_writing, .. } = *self;
        Writer { config, slurm, before_writing, as_root: self.requester.runs_as_root }
    }
}
