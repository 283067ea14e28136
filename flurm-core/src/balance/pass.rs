//! The order of one pass.

use super::event::{Entry, Event};
use super::ledger::Ledger;
use super::news::News;
use crate::booking::{BookingError, BookingResult, Desk, Draft, Healing, Plan, PlanWarning};
use crate::fleet::{Booking, Fleet};
use crate::time::Iso;

/// What one pass has done and seen.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pass<'c> {
    /// Its changes to loans.
    pub plan: Plan,
    /// The lines to add to the log. The ledger has taken them in.
    pub entries: Vec<Entry>,
    /// What it could not do. The next pass tries again.
    pub failures: Vec<BookingError>,
    /// The fleet afterwards.
    pub fleet: Fleet<'c>,
}

impl Pass<'_> {
    /// What has happened since the pass before.
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Noted(event) | Entry::ToTell(event) => Some(event),
            _ => None,
        })
    }
}

struct Run<'a, 'c> {
    desk: Desk<'c>,
    ledger: &'a mut Ledger,
    is_dry: bool,
    draft: Draft<'c>,
    plan: Plan,
    entries: Vec<Entry>,
    failures: Vec<BookingError>,
}

impl<'c> Desk<'c> {
    /// Makes one pass. Only an administrator may.
    pub fn balance(&self, ledger: &mut Ledger) -> BookingResult<Pass<'c>> {
        Run::new(*self, ledger, false).finish()
    }

    /// What [`Desk::balance`] would do.
    pub fn plan_balance(&self, ledger: &Ledger) -> BookingResult<Pass<'c>> {
        Run::new(*self, &mut ledger.clone(), true).finish()
    }
}

impl<'a, 'c> Run<'a, 'c> {
    fn new(desk: Desk<'c>, ledger: &'a mut Ledger, is_dry: bool) -> Self {
        let (plan, entries, failures) = Default::default();
        Self { desk, ledger, is_dry, draft: desk.draft(), plan, entries, failures }
    }

    fn finish(mut self) -> BookingResult<Pass<'c>> {
        self.desk.check_may_balance()?;
        let vacancies = self.ledger.vacancies(self.draft.fleet());
        // A loan with a vacancy must still be known when its spare is booked.
        let waiting: Vec<_> = vacancies.iter().map(|it| Booking::key(&it.booking)).collect();
        self.log(|news| news.of_loans(&Healing::default(), &waiting));
        self.log(|news| news.of_visits());
        self.log(|news| news.of_troubles());

        let casualties = self.ledger.halted(self.draft.fleet());
        let halted = casualties.keys().cloned().collect();
        let healing = self.act(|draft| draft.heal(&vacancies, &halted));
        let known = self.ledger.spurned(self.draft.fleet().now());
        let demand = self.act(|draft| Ok(draft.follow_queues(&known, &halted)));
        self.act(|draft| {
            draft.keep_stand_ins();
            Ok(())
        });

        if !vacancies.is_empty() || !self.plan.loans.is_empty() {
            self.log(|news| news.of_loans(&healing, &[]));
        }
        self.log(|news| news.of_lateness(&healing));
        let time = Iso(self.draft.fleet().now());
        for (feature, jobs) in demand.spurned {
            let jobs = Vec::from_iter(jobs);
            self.plan.warnings.push(PlanWarning::Spurned(feature.clone(), jobs.clone()));
            self.enter(Entry::Spurned { time, feature, jobs });
        }
        for (feature, jobs) in demand.unserved.into_iter().filter(|_| self.is_dry) {
            self.plan.warnings.push(PlanWarning::DrawsNothing(feature, Vec::from_iter(jobs)));
        }
        self.failures.extend(demand.failures);
        let Self { mut plan, entries, failures, draft, .. } = self;
        plan.warnings
            .extend(casualties.into_iter().map(|(at, nodes)| PlanWarning::Halted(at, nodes)));
        Ok(Pass { plan, entries, failures, fleet: draft.into_fleet() })
    }

    /// Plans and carries out one part of the pass. If that fails, the other parts still run.
    fn act<T: Default>(&mut self, step: impl Fn(&mut Draft<'c>) -> BookingResult<T>) -> T {
        if let Ok(outcome) = self.all_at_once(&step) {
            return outcome;
        }
        // One write that Slurm always refuses must not hold up the rest for good.
        self.draft = self.desk.draft();
        let outcome = step(&mut self.draft);
        for plan in self.draft.take_plans() {
            self.carry_out(vec![plan]).unwrap_or_else(|error| self.failures.push(error));
        }
        self.draft = self.desk.draft();
        outcome.map_err(|error| self.failures.push(error)).unwrap_or_default()
    }

    fn all_at_once<T>(
        &mut self,
        step: impl Fn(&mut Draft<'c>) -> BookingResult<T>,
    ) -> BookingResult<T> {
        let (outcome, plans) = (step(&mut self.draft)?, self.draft.take_plans());
        self.carry_out(plans).map(|()| outcome)
    }

    fn carry_out(&mut self, plans: Vec<Plan>) -> BookingResult<()> {
        match self.is_dry {
            true => plans.into_iter().for_each(|plan| self.plan.append(plan)),
            false => self.plan.append(self.desk.commit_all(plans)?),
        }
        Ok(())
    }

    fn log(&mut self, find: impl for<'n> FnOnce(News<'n>) -> News<'n>) {
        let fleet = self.draft.fleet();
        let entry =
            if fleet.config().balance().hook.is_some() { Entry::ToTell } else { Entry::Noted };
        for event in find(News::new(self.ledger, fleet)).into_events() {
            self.enter(entry(event));
        }
    }

    fn enter(&mut self, entry: Entry) {
        self.ledger.apply(&entry);
        self.entries.push(entry);
    }
}
