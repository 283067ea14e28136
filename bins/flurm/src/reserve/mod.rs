//! `flurm-reserve`

mod announce;
mod cli;
mod input;
mod interrupts;
mod report;
mod watch;

use std::process::ExitCode;

use clap::Parser;
pub(crate) use cli::Cli;
use cli::{Book, Command, Options};
use flurm_core::Zone;
use flurm_core::booking::{Amendment, BookingError, Desk, Plan, Requester, Selection};
use flurm_core::config::Config;
use flurm_core::ports::Clock;
use flurm_slurm::Scontrol;
use input::Reader;
use interrupts::Interrupts;

use crate::clock::{SystemClock, system_zone};
use crate::exit::{Failure, Outcome, finish};
use crate::requester;

/// Runs the command.
pub fn main() -> ExitCode {
    finish(run(Cli::parse()))
}

struct Session<'a> {
    config: &'a Config,
    zone: &'a Zone,
    requester: &'a Requester,
    desk: Desk<'a>,
    options: Options,
    interrupts: &'a Interrupts,
}

fn run(cli: Cli) -> Outcome {
    if cli.command.is_some() && cli.book != Book::default() {
        return Err(Failure::usage("put the command first, as in: flurm-reserve return -w n1"));
    }
    let (config, zone, slurm) =
        (&cli.config_dir.load_for_user()?, &system_zone(), &Scontrol::new());
    let mut requester = requester::identify()?;
    requester.ignores_limits = cli.options.ignore_limits;
    let interrupts = &Interrupts::watch();
    let hold = || interrupts.hold();
    let desk = Desk::new(config, zone, slurm, &SystemClock, &requester).before_writing(&hold);
    let session =
        Session { config, zone, requester: &requester, desk, options: cli.options, interrupts };
    let read = Reader { config, zone, now: SystemClock.now() };

    let (which, amendment) = match &cli.command {
        None => {
            let request = read.request(cli.book)?;
            return session.carry_out(|| desk.plan(&request), || desk.book(&request));
        }
        Some(Command::List(which)) => return session.list(&read.selection(which)?),
        Some(Command::Wait(wait)) => return session.wait(&read.selection(&wait.which)?, wait.home),
        Some(Command::Replace(which)) => {
            let chosen = read.selection(which)?;
            return session.carry_out(|| desk.plan_replacement(&chosen), || desk.replace(&chosen));
        }
        Some(Command::Extend(extend)) => (&extend.which, read.extension(extend)?),
        Some(Command::Return(which)) => (which, Amendment::Return),
        Some(Command::Keep(which)) => (which, Amendment::Keep),
        Some(Command::Cancel(which)) => (which, Amendment::Cancel),
    };
    session.amend(&read.selection(which)?, amendment)
}

impl Session<'_> {
    fn amend(&self, selection: &Selection, amendment: Amendment) -> Outcome {
        let plan = |fleet: &_| self.desk.plan_amendment(fleet, selection, amendment);
        if amendment == Amendment::Keep && !self.options.dry_run {
            let fleet = self.desk.glance();
            plan(&fleet)?;
            self.watch(&self.desk.arrivals(&fleet, selection)?)?.verdict()?;
        }
        self.carry_out(|| plan(&self.desk.glance()), || self.desk.amend(selection, amendment))
    }

    fn carry_out(
        &self,
        plan: impl FnOnce() -> Result<Plan, BookingError>,
        commit: impl FnOnce() -> Result<Plan, BookingError>,
    ) -> Outcome {
        if self.options.dry_run {
            return self.report(&plan()?, false);
        }
        let done = commit()?;
        self.announce(&done);
        let interrupted = self.interrupts.release();
        self.report(&done, self.options.wait && !interrupted)?;
        if interrupted {
            return Err(Failure::failed("interrupted, but too late: the change was made in full"));
        }
        Ok(())
    }

    fn wait(&self, selection: &Selection, home: bool) -> Outcome {
        let standings = self.watch(&self.desk.goals(&self.desk.glance(), selection, home)?)?;
        self.report_wait(&standings)?;
        if self.options.dry_run { Ok(()) } else { standings.verdict() }
    }
}
