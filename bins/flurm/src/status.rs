//! `flurm-status`

use std::process::ExitCode;

use clap::{ArgGroup, Parser};
use flurm_core::fleet::Fleet;
use flurm_slurm::Scontrol;
use flurm_systemd::{Installation, Layout};

use crate::clock::{SystemClock, system_zone};
use crate::config_files::ConfigDir;
use crate::exit::{Failure, Outcome, finish, say, say_json, warn};
use crate::fleet::{by_hostlist, check_sight, json, notify, overview, timeline};
use crate::requester::is_root;

const EXAMPLES: &str = "\
Examples:
  flurm-status                        on a node: its cluster, next move and next check
  flurm-status --all                  every movable node; the default on other hosts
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
    /// Like --all, and exit 1 if a node needs a person, or a cluster cannot be seen
    ///
    /// As root, it also runs the site's notify command, once for each trouble.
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
    if !(cli.all || cli.check || cli.timeline) && is_enrolled() {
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
    if !cli.check {
        return printed;
    }
    if is_root()
        && let Err(Failure::Failed(error)) = notify(&config, &fleet)
    {
        warn(error);
    }
    // Before a closed pipe, which would pass for success.
    check(&fleet).and(printed)
}

/// A damaged record of the installation counts, so that the node's status says what is wrong.
fn is_enrolled() -> bool {
    Installation::read(&Layout::live()).map_or(true, |it| it.is_some_and(|it| it.is_node()))
}

fn check(fleet: &Fleet<'_>) -> Outcome {
    let troubled = by_hostlist(fleet.nodes().filter_map(|it| Some((it.alert?, &it.name))));
    let nodes = troubled.into_iter().rev().map(|(alert, nodes)| format!("{alert}: {nodes}"));
    let clusters = fleet.gaps().iter().map(|gap| format!("cannot see all of {}", gap.cluster()));
    let troubles: Vec<_> = nodes.chain(clusters).collect();
    if troubles.is_empty() { Ok(()) } else { Err(Failure::failed(troubles.join("; "))) }
}
