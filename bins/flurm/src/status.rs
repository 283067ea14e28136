//! `flurm-status`

use std::process::ExitCode;

use clap::{ArgGroup, Parser};
use flurm_core::fleet::Fleet;
use flurm_core::hostlist;
use flurm_slurm::Scontrol;

use crate::clock::{SystemClock, system_zone};
use crate::config_files::ConfigDir;
use crate::exit::{Failure, Outcome, finish, say, say_json};
use crate::fleet::{check_sight, json, overview, timeline};
use crate::requester::is_root;

const EXAMPLES: &str = "\
Examples:
  flurm-status                        on a node: its cluster, next move and next check
  flurm-status --all                  anywhere: every movable node
  flurm-status --timeline --days 14   the loans of the next two weeks
  flurm-status --check                for monitoring

Exit status: 0 done, 1 failed or --check found trouble, 2 bad usage or config.";

/// Show where nodes are, and where they are going
#[derive(Debug, Parser)]
#[command(name = "flurm-status", version, after_help = EXAMPLES)]
#[command(group(ArgGroup::new("fleet").multiple(true)))]
pub(crate) struct Cli {
    /// Show every movable node, in place of this one
    #[arg(short, long, group = "fleet")]
    all: bool,
    /// Like --all, and exit 1 if a node is overdue or failed, or a cluster cannot be seen
    #[arg(long, group = "fleet")]
    check: bool,
    /// Draw the loans of the coming days
    #[arg(long, group = "fleet")]
    timeline: bool,
    /// How many days to draw
    #[arg(long, requires = "timeline", default_value_t = 7, value_parser = clap::value_parser!(u8).range(1..=60))]
    days: u8,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config_dir: ConfigDir,
}

/// Runs the command.
pub fn main() -> ExitCode {
    finish(run(&Cli::parse()))
}

fn run(cli: &Cli) -> Outcome {
    if !(cli.all || cli.check || cli.timeline) {
        cli.config_dir.refuse_choice_under_sudo()?;
        return crate::agent::node_status(&cli.config_dir, cli.json);
    }
    let (config, zone) = (cli.config_dir.load_for_user()?, system_zone());
    let fleet = Fleet::observe(&config, &Scontrol::new(), &SystemClock, is_root());
    check_sight(&fleet)?;
    let printed = match (cli.json, cli.timeline) {
        (true, _) => say_json(&json::fleet(&config, &fleet)),
        (false, true) => say(timeline(&fleet, &zone, cli.days)),
        (false, false) => say(overview(&fleet, &zone)),
    };
    // Before a closed pipe, which would pass for success.
    if cli.check { check(&fleet).and(printed) } else { printed }
}

fn check(fleet: &Fleet<'_>) -> Outcome {
    let troubled: Vec<_> =
        fleet.nodes().filter(|it| it.alert.is_some()).map(|it| &it.name).collect();
    let nodes =
        (!troubled.is_empty()).then(|| format!("overdue or failed: {}", hostlist::fold(troubled)));
    let clusters = fleet.gaps().iter().map(|gap| format!("cannot see all of {}", gap.cluster()));
    let troubles: Vec<_> = nodes.into_iter().chain(clusters).collect();
    if troubles.is_empty() { Ok(()) } else { Err(Failure::failed(troubles.join("; "))) }
}
