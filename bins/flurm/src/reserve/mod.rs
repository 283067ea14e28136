//! `flurm-reserve`

mod cli;
mod input;
mod planning;
mod screen;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
pub(crate) use cli::Cli;
use cli::{Book, Command, List, Options, Wait};
use flurm_site::booking::{self, Amendment, Plan, Selection};
use flurm_site::report::{ChangeReport, LoanList, WaitReport};
use flurm_site::{Bookings, Interrupts, Site, calendar, printable};
use screen::Screen;

use crate::exit::{Failure, Outcome, finish, remark, say, say_json, say_whole, warn};
use crate::show;

const NOTHING_CHANGED: &str = "Nothing was changed (--dry-run)";

/// Runs the command.
pub fn main() -> ExitCode {
    finish(run(Cli::parse()))
}

struct Session<'a> {
    site: &'a Site,
    bookings: &'a Bookings<'a>,
    options: &'a Options,
    interrupts: &'a Interrupts,
}

fn run(Cli { command, book, options, config_dir }: Cli) -> Outcome {
    if command.is_some() && book != Book::default() {
        return Err(Failure::usage("put the command first, as in: flurm-reserve return -w n1"));
    }
    let (site, interrupts) = (&Site::load_from(&config_dir.get())?, &Interrupts::install());
    let dry_run = options.dry_run;
    let timeout = if dry_run { Some(Duration::ZERO) } else { options.timeout.map(Duration::from) };
    let bookings = site.bookings()?.ignore_limits(options.ignore_limits);
    let bookings = &bookings.timeout(timeout).finish_despite(interrupts);
    let session = Session { site, bookings, options: &options, interrupts };
    let selection = |which| input::selection(site, which);

    let plan = match &command {
        None if dry_run => bookings.plan(&input::request(site, book)?)?,
        None => bookings.book(&input::request(site, book)?)?,
        Some(Command::List(list)) => return session.list(list),
        Some(Command::Free(free)) => return session.free(free),
        Some(Command::Balance) => return session.balance(),
        Some(Command::Usage(usage)) => return session.usage(usage),
        Some(Command::Apply(apply)) => {
            let (schedule, prune) = input::schedule(site, apply)?;
            schedule.remarks.iter().for_each(|it| remark(format_args!("note: {it}")));
            let apply = if dry_run { Bookings::plan_schedule } else { Bookings::apply };
            apply(bookings, &schedule, &prune)?
        }
        Some(Command::Change(change)) => {
            let (selection, revision) = input::revision(site, change)?;
            let revise = if dry_run { Bookings::plan_revision } else { Bookings::revise };
            revise(bookings, &selection, &revision)?
        }
        Some(Command::Wait(wait)) => return session.wait(wait),
        Some(Command::Replace(which)) if dry_run => {
            bookings.plan_replacement(&selection(which)?)?
        }
        Some(Command::Replace(which)) => bookings.replace(&selection(which)?)?,
        Some(Command::Extend(extend)) => {
            session.amend(input::extension(site, extend)?, &selection(&extend.which)?)?
        }
        Some(Command::Return(which)) => session.amend(Amendment::Return, &selection(which)?)?,
        Some(Command::Keep(which)) => session.amend(Amendment::Keep, &selection(which)?)?,
        Some(Command::Cancel(which)) => session.amend(Amendment::Cancel, &selection(which)?)?,
    };
    session.report(&plan)
}

impl Session<'_> {
    fn amend(&self, amendment: Amendment, selection: &Selection) -> flurm_site::Result<Plan> {
        if self.options.dry_run {
            return self.bookings.plan_amendment(selection, amendment);
        }
        // The change is still to be made, so it must not end with a closed pipe.
        let mut screen = Screen::new(self.options.json);
        self.bookings.amend_showing(selection, amendment, |standings| drop(screen.show(standings)))
    }

    /// Says what was done, or would be, and waits for its effect if asked to.
    fn report(&self, plan: &Plan) -> Outcome {
        let Options { json, dry_run, wait, .. } = *self.options;
        if !json {
            self.describe(plan)?;
        }
        plan.warnings.iter().for_each(warn);
        let waits = wait && !dry_run && !self.interrupts.came();
        let mut watch = waits.then(|| self.bookings.watch(&plan.goals));
        let mut screen = Screen::new(json);
        watch.iter_mut().flatten().try_for_each(|standings| screen.show(standings))?;
        if json {
            let standings = watch.as_ref().map(|watch| watch.standings());
            say_json(&ChangeReport::new(self.site.config(), plan, dry_run, standings))?;
        }
        if self.interrupts.came() {
            return Err(Failure::failed("interrupted, but too late: the change was made in full"));
        }
        Ok(watch.map_or(Ok(()), |watch| watch.finish())?)
    }

    fn describe(&self, plan: &Plan) -> Outcome {
        if !plan.bookings.is_empty() {
            return self.describe_bookings(plan);
        }
        if plan.loans.is_empty() {
            return say("Nothing to do");
        }
        let mood = if self.options.dry_run { "would be " } else { "" };
        let summary = plan.summary(self.site.zone()).into_iter();
        let mut summary = summary.map(|(what, nodes)| format!("{nodes}: {mood}{what}"));
        if self.options.dry_run {
            summary.try_for_each(say)?;
            return self.describe_writes(plan);
        }
        // A queue's loans may have made way for a booking.
        let is_new = |(_, outcome): &(_, _)| *outcome == booking::Outcome::Booked;
        if !plan.loans.iter().any(is_new)
            || !plan.loans.iter().all(|it| is_new(it) || it.0.is_on_demand())
        {
            return summary.try_for_each(say);
        }
        // Scripts read these lines, so the rest goes to standard error.
        plan.reservations().try_for_each(|name| say(format_args!("Reservation {name} created")))?;
        summary.for_each(remark);
        Ok(())
    }

    fn describe_bookings(&self, plan: &Plan) -> Outcome {
        for change in &plan.bookings {
            let (name, summary) = (printable(change.name()), change.summary(self.site.zone()));
            say(format_args!("{:6}  {name}: {summary}", change.action()))?;
        }
        if self.options.dry_run { say(NOTHING_CHANGED) } else { Ok(()) }
    }

    fn describe_writes(&self, plan: &Plan) -> Outcome {
        for (cluster, change) in plan.changes() {
            say(format_args!("Would {change} in {cluster}"))?;
        }
        say(NOTHING_CHANGED)
    }

    fn wait(&self, Wait { which, home }: &Wait) -> Outcome {
        let (bookings, selection) = (self.bookings, &input::selection(self.site, which)?);
        let goals = if *home { bookings.returns(selection) } else { bookings.arrivals(selection) }?;
        let (mut watch, mut screen) = (bookings.watch(&goals), Screen::new(self.options.json));
        watch.try_for_each(|standings| screen.show(standings))?;
        if self.options.json {
            say_json(&WaitReport::new(watch.standings()))?;
        }
        if self.options.dry_run { Ok(()) } else { Ok(watch.finish()?) }
    }

    fn list(&self, List { which, csv, ical }: &List) -> Outcome {
        let (selection, fleet) = (&input::selection(self.site, which)?, self.site.fleet()?);
        fleet.gaps().iter().for_each(warn);
        let list = || LoanList::new(&fleet, selection);
        match (csv, ical, self.options.json) {
            (true, ..) => say_whole(&calendar::loans_csv(&fleet, selection)),
            (_, true, _) => say_whole(&calendar::loans_ical(&fleet, selection)),
            (.., true) => say_json(&list()),
            _ => say(show::loans(&list(), self.site.zone())),
        }
    }
}
