//! `flurm-agent`, and what `flurm-status` says on a node.

mod check;
mod enrolment;
mod metrics;
mod node;
mod status;
mod switches;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
pub(crate) use enrolment::agent_path;
pub(crate) use node::host_name;
pub(crate) use status::node_status;

use crate::config_files::ConfigDir;
use crate::exit::{Outcome, finish};

const EXAMPLES: &str = "\
Examples:
  flurm-agent install --home main    Enrol this node, with its jobs left running
  flurm-agent pause                  Begin no move until 'flurm-agent resume'
  flurm-agent doctor                 Find what would make a move fail
  journalctl -t flurm-agent          See what the agent did, and who asked for it";

/// Moves this node between Slurm clusters, as its reservations ask
#[derive(Debug, Parser)]
#[command(name = "flurm-agent", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(flatten)]
    config_dir: ConfigDir,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Enrol this node, or bring its units in line with a changed config
    Install(enrolment::InstallArgs),
    /// Give this host back as it was. Refused during a loan
    Uninstall {
        /// Work on the image under this directory, and not on the running host
        #[arg(long, value_name = "DIR")]
        root: Option<PathBuf>,
    },
    /// Do what is due now. systemd runs this by itself
    Check,
    /// Begin no move, not even a return, until resumed
    Pause,
    /// Let moves begin again
    Resume,
    /// End a loan although the borrower's controller is down
    ///
    /// Its record of the node cannot be parked then. If that controller comes back and the
    /// clusters share a SlurmdPort, it can kill jobs at home until the next check has parked it.
    ForceReturn,
    /// Check the config, the clusters and this host, and say how to mend what is wrong
    Doctor(crate::doctor::Args),
    /// Write man pages, and completions for bash, zsh and fish, for all Flurm commands
    Manuals {
        /// Where to, such as /usr/local/share
        dir: PathBuf,
    },
    /// Apply the profile of a feature. Its target runs this
    #[command(hide = true)]
    Enter { feature: String },
    /// Bring slurmd's options up to date. slurmd's unit runs this
    #[command(hide = true)]
    RefreshOptions,
    /// Put the profile's firewall back whenever it is undone. flurm-firewall.service runs this
    #[command(hide = true)]
    KeepFirewall,
    /// Start a check. The wake socket and the alarm run this
    #[command(hide = true)]
    Wake,
}

/// Runs `flurm-agent`.
pub fn main() -> ExitCode {
    finish(run(Cli::parse()))
}

fn run(Cli { config_dir, command }: Cli) -> Outcome {
    match command {
        Command::Install(arguments) => enrolment::install(&config_dir, &arguments),
        Command::Uninstall { root } => enrolment::uninstall(&config_dir, root),
        Command::Check => check::check(&config_dir),
        Command::Pause => switches::pause(&config_dir),
        Command::Resume => switches::resume(&config_dir),
        Command::ForceReturn => switches::force_return(&config_dir),
        Command::Doctor(arguments) => crate::doctor::run(&config_dir, &arguments),
        Command::Manuals { dir } => crate::manuals::write(&dir),
        Command::Enter { feature } => check::enter(&config_dir, &feature),
        Command::RefreshOptions => check::refresh_options(&config_dir),
        Command::KeepFirewall => check::keep_firewall(),
        Command::Wake => check::wake(),
    }
}
