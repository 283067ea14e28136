//! The command line of the guard.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand, value_parser};
use health_core::lease::GUARD_RUN_DIR;
use slurmctld_guard::{Context, DurabilityMode, Result, RunDir, Settings, log};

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
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::LEASE_TIMEOUT.as_secs())]
    #[arg(value_parser = value_parser!(u64).range(1..=3600))]
    lease_timeout: u64,

    /// How long slurmctld may take to save and exit before it is killed
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::STOP_TIMEOUT.as_secs())]
    #[arg(value_parser = value_parser!(u64).range(1..=3600))]
    stop_timeout: u64,

    /// Whether answers to submissions and cancellations wait until they are on disk
    #[arg(long, value_name = "MODE", value_enum, default_value_t, ignore_case = true)]
    #[arg(env = "SLURMCTLD_GUARD_DURABILITY")]
    durability: DurabilityMode,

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
    /// Print the term, the durability and the lost jobs as JSON. Fails unless a guard runs slurmctld here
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
            let json = serde_json::to_string(&run_dir.report()?).context("write to", "stdout")?;
            writeln!(io::stdout(), "{json}").context("write to", "stdout").map(|()| 0)
        }
        None => {
            let mut settings = Settings::new(cli.volume, run_dir, cli.command);
            settings.lease_timeout = Duration::from_secs(cli.lease_timeout);
            settings.stop_timeout = Duration::from_secs(cli.stop_timeout);
            settings.durability = cli.durability;
            slurmctld_guard::run(settings)
        }
    }
}
