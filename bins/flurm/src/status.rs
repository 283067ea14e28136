//! `flurm-status`

use std::process::ExitCode;

use clap::{ArgGroup, Parser};
use flurm_site::fleet::Fleet;
use flurm_site::report::FleetReport;
use flurm_site::{Site, calendar, hostlist, node};

use crate::config_dir::ConfigDirArgument;
use crate::exit::{Failure, Outcome, finish, say, say_json, warn};
use crate::show;

const EXAMPLES: &str = "\
Examples:
  flurm-status                        on a node: its cluster, next move and next check
  flurm-status --all                  every movable node; the default on other hosts
  flurm-status --timeline --days 14   the loans of the next two weeks
  flurm-status --all --html > f.html  the same as a page for a control room
  flurm-status --check                for monitoring

Exit status: 0 done, 1 failed or --check found trouble, 2 bad usage or config.";

/// Show where nodes are, and where they are going
#[derive(Debug, Parser)]
#[command(name = "flurm-status", version, after_help = EXAMPLES)]
#[command(group(ArgGroup::new("fleet").multiple(true)), group(ArgGroup::new("drawing").multiple(true)))]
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
    #[arg(long, groups = ["fleet", "drawing"])]
    timeline: bool,
    /// Write them as a web page that needs no other file
    #[arg(long, groups = ["fleet", "drawing"], conflicts_with = "json")]
    html: bool,
    /// How many days to draw
    #[arg(long, requires = "drawing", default_value_t = 7, value_parser = clap::value_parser!(u8).range(1..=60))]
    days: u8,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config_dir: ConfigDirArgument,
}

/// Runs the command.
pub fn main() -> ExitCode {
    finish(run(&Cli::parse()))
}

fn run(cli: &Cli) -> Outcome {
    let config_dir = &cli.config_dir.get();
    if !(cli.all || cli.check || cli.timeline || cli.html) && node::is_enrolled() {
        let status = node::status(config_dir, warn)?;
        return if cli.json { say_json(&status) } else { say(show::node(&status)) };
    }
    let site = Site::load_from(config_dir)?;
    let fleet = site.fleet()?;
    fleet.gaps().iter().for_each(warn);
    let printed = match (cli.json, cli.timeline) {
        _ if cli.html => say(calendar::page(&fleet, cli.days)),
        (true, _) => say_json(&FleetReport::new(&fleet)),
        (false, true) => say(show::timeline(&fleet, site.zone(), cli.days)),
        (false, false) => say(show::overview(&fleet, site.zone())),
    };
    if !cli.check {
        return printed;
    }
    site.notify(&fleet, warn).unwrap_or_else(warn);
    // The verdict comes first, because a closed pipe counts as success.
    check(&fleet).and(printed)
}

fn check(fleet: &Fleet<'_>) -> Outcome {
    if !fleet.needs_a_person() {
        return Ok(());
    }
    let troubled = hostlist::fold_by(fleet.nodes().filter_map(|it| Some((it.alert?, &it.name))));
    let nodes = troubled.into_iter().rev().map(|(alert, nodes)| format!("{alert}: {nodes}"));
    let clusters = fleet.gaps().iter().map(|gap| format!("cannot see all of {}", gap.cluster()));
    Err(Failure::failed(Vec::from_iter(nodes.chain(clusters)).join("; ")))
}
