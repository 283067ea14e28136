//! `flurm-agent`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use flurm_site::install::{self, Role, Target};
use flurm_site::{ConfigDir, node};

use crate::config_dir::ConfigDirArgument;
use crate::exit::{Outcome, finish, say, warn};
use crate::{doctor, manuals, reserve, status};

const NOT_INSTALLED: &str = "Flurm is not installed here.";

const EXAMPLES: &str = "\
Examples:
  flurm-agent install --home main    Enrol this node, with its jobs left running
  flurm-agent install --home main --diskless --root /srv/image
                                     Enrol every node that boots this image
  flurm-agent pause                  Begin no move until 'flurm-agent resume'
  flurm-agent doctor                 Find what would make a move fail
  journalctl -t flurm-agent          See what the agent did, and who asked for it";

/// Moves this node between Slurm clusters, as its reservations ask
#[derive(Debug, Parser)]
#[command(name = "flurm-agent", version, after_help = EXAMPLES)]
struct Cli {
    #[command(flatten)]
    config_dir: ConfigDirArgument,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Enrol this node, or bring its units in line with a changed config
    Install(InstallArgs),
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
    /// Let this node open, now that you have done the work of a before_leave command that failed
    Cleaned,
    /// Check the config, the clusters and this host, and say how to mend what is wrong
    Doctor(doctor::Args),
    /// Write man pages, and completions for bash, zsh and fish, for all Flurm commands
    Manuals {
        /// Where to, such as /usr/local/share
        dir: PathBuf,
    },
    /// Apply the profile of a feature. Its target runs this
    #[command(hide = true)]
    Enter { feature: String },
    /// Ask Slurm where this diskless node belongs, and go there. flurm-boot.service runs this
    #[command(hide = true)]
    Boot,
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

#[derive(Debug, clap::Args)]
struct InstallArgs {
    /// The feature that the node rests in [default: the one in a dynamic slurmd's options]
    #[arg(long, value_name = "FEATURE")]
    home: Option<String>,
    /// Write into the image under this directory, and start nothing
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// For nodes that boot a fresh image each time, and ask Slurm where they belong
    #[arg(long, conflicts_with_all = ["login", "refresh"])]
    diskless: bool,
    /// For a host that only books: watch the fleet, and run a munged or sackd for each cluster with its own key
    #[arg(long, conflicts_with = "home")]
    login: bool,
    /// On one such host: also run flurm-reserve balance from a timer
    #[arg(long, requires = "login")]
    balance: bool,
    /// After an upgrade: only renew what was installed before, if anything was
    #[arg(long, conflicts_with_all = ["home", "login"])]
    refresh: bool,
}

/// Runs `flurm-agent`.
pub fn main() -> ExitCode {
    finish(run(Cli::parse()))
}

fn run(Cli { config_dir, command }: Cli) -> Outcome {
    let config_dir = &config_dir.get();
    match command {
        Command::Install(arguments) => install(config_dir, arguments),
        Command::Uninstall { root } => match install::uninstall(config_dir, &target(root), warn)? {
            true => say("Flurm's units and state are removed."),
            false => say(NOT_INSTALLED),
        },
        Command::Check => {
            let report = node::check(config_dir, warn)?;
            report.new_wait.iter().try_for_each(|reason| say(format_args!("waiting: {reason}")))?;
            Ok(report.require_state()?)
        }
        Command::Pause => {
            node::pause(config_dir)?;
            say("Paused: no move begins until 'flurm-agent resume'. \
                 One that has left its cluster goes on.")
        }
        Command::Resume => {
            node::resume(config_dir)?;
            say("Resumed.")
        }
        Command::ForceReturn => {
            let (name, home) = node::force_return(config_dir)?;
            say(format_args!("{name} goes home to {home} once its jobs have ended."))
        }
        Command::Cleaned => {
            let feature = node::cleaned(config_dir)?;
            say(format_args!("The node no longer waits for before_leave of {feature}."))
        }
        Command::Doctor(arguments) => doctor::run(config_dir, &arguments),
        Command::Manuals { dir } => {
            manuals::write(&dir, [Cli::command(), reserve::Cli::command(), status::Cli::command()])
        }
        Command::Enter { feature } => Ok(node::enter(config_dir, &feature)?),
        Command::Boot => Ok(node::boot(config_dir, warn)?),
        Command::RefreshOptions => Ok(node::refresh_slurmd_options(config_dir)?),
        Command::KeepFirewall => Ok(node::keep_firewall(warn)?),
        Command::Wake => Ok(node::wake(std::io::stdin())?),
    }
}

fn install(config_dir: &ConfigDir, arguments: InstallArgs) -> Outcome {
    let role = match arguments {
        InstallArgs { refresh: true, .. } => Role::AsBefore,
        InstallArgs { balance: true, .. } => Role::BalancingLogin,
        InstallArgs { login: true, .. } => Role::Login,
        InstallArgs { diskless: true, home, .. } => Role::DisklessNode { home },
        InstallArgs { home, .. } => Role::Node { home },
    };
    let installed = install::install(config_dir, &target(arguments.root), &role, warn)?;
    let Some(installed) = installed else { return say(NOT_INSTALLED) };
    if let Some((place, home)) = &installed.goes_home {
        say(format_args!("The node is in {place}, and will now go home to {home}."))?;
    }
    say("Flurm owns these paths:")?;
    installed.paths.iter().try_for_each(|path| say(format_args!("  {}", path.display())))
}

fn target(root: Option<PathBuf>) -> Target {
    root.map_or(Target::ThisHost, Target::Image)
}
