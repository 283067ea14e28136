//! One person's bookings: the core's desk, with the wake-ups, the log line and the waiting.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::Duration;

use flurm_core::booking::{
    Amendment, Availability, BookingError, BookingResult, Desk, Draft, Plan, Refusal, Request,
    Requester, Retry, Revision, Selection,
};
use flurm_core::fleet::Goal;
use flurm_systemd::Layout;

use super::audit;
use super::interrupts::Interrupts;
use super::watch::Watch;
use crate::clock::SystemClock;
use crate::error::{Error, Result};
use crate::site::Site;
use crate::standings::Standings;
use crate::{requester, wake};

/// Root's changes on one host take turns, so that one of two for the same booking need not fail.
/// A command that hangs holds up the next only for a while, which still finds its rivals in Slurm.
fn await_turn() -> Option<File> {
    let path = Layout::live().run_dir().join("bookings.lock");
    flurm_systemd::within_deadline(&path.clone(), move || flurm_systemd::lock(&path)).ok()?.ok()
}

/// Books nodes and changes loans for one person, under the site's policy.
///
/// After each change it wakes the nodes, and writes who asked to the system's log.
#[derive(Clone, Debug)]
pub struct Bookings<'a> {
    pub(crate) site: &'a Site,
    requester: Requester,
    timeout: Option<Duration>,
    interrupts: Option<&'a Interrupts>,
}

impl Site {
    /// Books for the user who runs this process or, under sudo, for whoever ran sudo.
    pub fn bookings(&self) -> Result<Bookings<'_>> {
        Ok(self.bookings_of(requester::identify()?))
    }

    /// Books for another user with this process's rights in Slurm, as a portal does.
    ///
    /// The policy treats them as if they had come through sudo.
    pub fn bookings_for(&self, user: String, groups: Vec<String>) -> Bookings<'_> {
        let mut requester = Requester::new(user, groups);
        (requester.runs_as_root, requester.uses_sudo) = (requester::is_root(), true);
        self.bookings_of(requester)
    }

    fn bookings_of(&self, requester: Requester) -> Bookings<'_> {
        Bookings { site: self, requester, timeout: None, interrupts: None }
    }
}

impl<'a> Bookings<'a> {
    /// Gives up each wait after this long. The booking stands. By default there is no limit.
    #[must_use]
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// Passes over `max_nodes`, `max_duration` and `min_nodes`. Only an administrator may.
    #[must_use]
    pub fn ignore_limits(mut self, ignore: bool) -> Self {
        self.requester.ignores_limits = ignore;
        self
    }

    /// Finishes a change that has begun, even if one of these signals comes.
    #[must_use]
    pub fn finish_despite(self, interrupts: &'a Interrupts) -> Self {
        Self { interrupts: Some(interrupts), ..self }
    }

    /// What [`Bookings::book`] would do.
    pub fn plan(&self, request: &Request) -> Result<Plan> {
        Ok(self.desk().plan(request)?)
    }

    /// Books every node of the request, or none.
    pub fn book(&self, request: &Request) -> Result<Plan> {
        self.change(|desk| desk.book(request))
    }

    /// What [`Bookings::amend`] would do.
    pub fn plan_amendment(&self, selection: &Selection, amendment: Amendment) -> Result<Plan> {
        Ok(self.desk().plan_amendment(selection, amendment)?)
    }

    /// Extends, ends or keeps loans. To keep a node that is in transit, it waits for its arrival.
    pub fn amend(&self, selection: &Selection, amendment: Amendment) -> Result<Plan> {
        self.amend_showing(selection, amendment, |_| ())
    }

    /// Like [`Bookings::amend`], and calls `show` after each look at nodes that it waits for.
    pub fn amend_showing(
        &self,
        selection: &Selection,
        amendment: Amendment,
        mut show: impl FnMut(Standings),
    ) -> Result<Plan> {
        loop {
            match self.change(|desk| desk.amend(selection, amendment)) {
                Err(Error::Booking(BookingError::Refused(Refusal::MustArriveFirst(goals)))) => {
                    let mut watch = self.watch(&goals);
                    watch.by_ref().for_each(&mut show);
                    watch.finish()?;
                }
                outcome => return outcome,
            }
        }
    }

    /// What [`Bookings::replace`] would do.
    pub fn plan_replacement(&self, selection: &Selection) -> Result<Plan> {
        Ok(self.desk().plan_replacement(selection)?)
    }

    /// Books sound nodes in place of booked ones that cannot go.
    ///
    /// An empty selection means every booking that asked for a number of nodes.
    pub fn replace(&self, selection: &Selection) -> Result<Plan> {
        self.change(|desk| desk.replace(selection))
    }

    /// What [`Bookings::revise`] would do.
    pub fn plan_revision(&self, selection: &Selection, revision: &Revision) -> Result<Plan> {
        Ok(self.draft().revise(selection, revision)?.clone())
    }

    /// Grows, shrinks, shortens or shifts one booking, or replaces some of its nodes.
    pub fn revise(&self, selection: &Selection, revision: &Revision) -> Result<Plan> {
        let plan = |draft: &mut Draft<'_>| draft.revise(selection, revision).map(drop);
        self.change(|desk| desk.commit_afresh(Retry::IfUndone, plan))
    }

    /// The most nodes that the request could get, whatever its own count. Anybody may ask.
    pub fn most_free(&self, request: &Request) -> Result<Availability> {
        Ok(self.for_anybody().draft().most_free(request)?)
    }

    /// The first time within a year, from its start on, at which the request could be met.
    pub fn next_free(&self, request: &Request) -> Result<Availability> {
        Ok(self.for_anybody().draft().next_free(request)?)
    }

    fn for_anybody(&self) -> Self {
        let mut unrestricted = self.clone();
        unrestricted.requester.name = "root".into();
        unrestricted
    }

    /// Reads Slurm once, to plan any number of bookings and changes before any is made.
    pub fn draft(&self) -> Draft<'_> {
        self.desk().draft()
    }

    /// Carries out a draft, and returns all its plans as one. [`Desk::commit`] says what a failure
    /// leaves.
    pub fn commit(&self, draft: Draft<'_>) -> Result<Plan> {
        self.change(|desk| desk.commit(draft))
    }

    /// What to wait for, so that the nodes of these loans take jobs where they are going.
    pub fn arrivals(&self, selection: &Selection) -> Result<Vec<Goal>> {
        Ok(self.desk().arrivals(selection)?)
    }

    /// What to wait for, so that the nodes of these loans take jobs at home again.
    pub fn returns(&self, selection: &Selection) -> Result<Vec<Goal>> {
        Ok(self.desk().returns(selection)?)
    }

    /// Waits until a job could start on every node. Fails if one is stuck, or the time is up.
    pub fn wait(&self, goals: &[Goal]) -> Result {
        self.watch(goals).finish()
    }

    /// The same wait one look at a time, to show its progress or to stop early.
    pub fn watch<'w>(&'w self, goals: &'w [Goal]) -> Watch<'w> {
        Watch::new(self.desk(), goals, self.timeout)
    }

    pub(crate) fn desk(&self) -> Desk<'_> {
        let Site { config, zone, slurm } = self.site;
        Desk::new(config, zone, slurm, &SystemClock, &self.requester)
    }

    fn change(&self, make: impl FnOnce(Desk<'_>) -> BookingResult<Plan>) -> Result<Plan> {
        self.changing(make, |plan| plan)
    }

    /// Has `make` change loans, and announces the plan that is part of its outcome.
    pub(crate) fn changing<'s, T, E: Into<Error>>(
        &'s self,
        make: impl FnOnce(Desk<'s>) -> std::result::Result<T, E>,
        plan_of: impl FnOnce(&T) -> &Plan,
    ) -> Result<T> {
        let _turn = await_turn();
        let desk =
            self.interrupts.map_or(self.desk(), |it| self.desk().before_writing(it.holder()));
        let done = make(desk).inspect(|outcome| self.announce(plan_of(outcome)));
        self.interrupts.into_iter().for_each(Interrupts::release);
        done.map_err(Into::into)
    }

    /// A change takes effect without either message, so their failures are ignored.
    fn announce(&self, plan: &Plan) {
        let port = self.site.config.agent().wake_port;
        if port != 0 {
            let hosts: BTreeSet<_> = plan.addresses.iter().collect();
            hosts.into_iter().for_each(|host| drop(wake::send(host, port)));
        }
        drop(audit::log(plan, &self.requester, &self.site.zone));
    }
}
