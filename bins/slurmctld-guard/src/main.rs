//! Runs slurmctld under a lease in its state volume, and names the jobs that a crash lost.
//!
//! The main thread is the watchdog ([`supervisor`]) and never touches the volume. One thread
//! renews the lease ([`tenure`]) and another prepares the state directory ([`volume`]).

mod error;
mod files;
mod jobs;
mod log;
mod processes;
mod run_dir;
mod supervisor;
mod tenure;
mod tickets;
mod volume;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand, value_parser};
use health_core::lease::GUARD_RUN_DIR;

use error::{Context, Result};
use run_dir::RunDir;

/// Runs slurmctld under a lease in its state volume, so that two never write the same state.
///
/// slurm.conf must say StateSaveLocation=RUN_DIR/state.
#[derive(Parser)]
#[command(version, subcommand_negates_reqs = true)]
struct Cli {
    /// The directory that holds the state: what StateSaveLocation would be without the guard
    #[arg(long, value_name = "DIR", default_value = "/var/spool/slurmctld")]
    volume: PathBuf,

    /// A directory that only this pod sees and that outlives its containers, such as an emptyDir
    #[arg(long, value_name = "DIR", default_value = GUARD_RUN_DIR, global = true)]
    run_dir: PathBuf,

    /// How long a successor waits for this guard once it is silent. slurmctld is paused when the
    /// volume has not answered for two thirds of this
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    #[arg(value_parser = value_parser!(u64).range(1..=3600))]
    lease_timeout: u64,

    /// How long slurmctld may take to save and exit before it is killed
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = value_parser!(u64).range(1..=3600))]
    stop_timeout: u64,

    /// slurmctld -D, or a script that runs it in the foreground
    #[arg(last = true, required = true)]
    command: Vec<OsString>,

    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Copy this program into the run directory, from an init container
    Install,
    /// Print the term and the lost jobs as JSON. Fails unless a guard runs slurmctld here
    Status,
}

fn main() -> ExitCode {
    let code = run(Cli::parse()).unwrap_or_else(|error| {
        log::note(format!("error: {error}"));
        error.exit_code()
    });
    log::flush();
    ExitCode::from(code)
}

fn run(cli: Cli) -> Result<u8> {
    let run_dir = RunDir::new(&cli.run_dir)?;
    match cli.action {
        Some(Action::Install) => run_dir.install().map(|()| 0),
        Some(Action::Status) => {
            writeln!(io::stdout(), "{}", run_dir.report()?).context("write to", "stdout")?;
            Ok(0)
        }
        None => {
            let settings = tenure::Settings {
                volume: cli.volume,
                run_dir,
                lease_timeout: Duration::from_secs(cli.lease_timeout),
            };
            supervisor::run(settings, cli.command, Duration::from_secs(cli.stop_timeout))
        }
    }
}
