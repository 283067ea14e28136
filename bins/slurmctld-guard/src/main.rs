//! The command line of the guard.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Parser, Subcommand, ValueEnum, value_parser};
use health_guard::{DurabilityMode, GUARD_RUN_DIR, RunDir, Settings, Snapshots, log};

type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Guard(#[from] health_guard::Error),
    #[error("cannot write to stdout: {0}")]
    Stdout(#[from] io::Error),
    #[error(
        "cannot pass an archive through a terminal: redirect it, and leave -t out of kubectl exec"
    )]
    Terminal,
}

/// Runs slurmctld under a lease in its state volume, so that two never write the same state.
///
/// slurm.conf must say StateSaveLocation=RUN_DIR/state.
#[derive(Parser)]
#[command(version, subcommand_negates_reqs = true)]
struct Cli {
    /// The directory that holds the state: what StateSaveLocation would be without the guard
    #[arg(long, value_name = "DIR", default_value = "/var/spool/slurmctld", global = true)]
    volume: PathBuf,

    /// A directory that only this pod sees and that outlives its containers, such as an emptyDir
    #[arg(long, value_name = "DIR", default_value = GUARD_RUN_DIR, global = true)]
    run_dir: PathBuf,

    /// How long a successor waits for this guard once it is silent. slurmctld is paused when the
    /// volume has not answered for two thirds of this
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::LEASE_TIMEOUT.as_secs())]
    #[arg(value_parser = value_parser!(u64).range(Settings::TIMEOUT_RANGE))]
    lease_timeout: u64,

    /// How long slurmctld may take to save and exit before it is killed
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::STOP_TIMEOUT.as_secs())]
    #[arg(value_parser = value_parser!(u64).range(Settings::TIMEOUT_RANGE))]
    stop_timeout: u64,

    /// Whether answers to submissions and cancellations wait until they are on disk
    #[arg(long, value_name = "MODE", default_value = "on", ignore_case = true)]
    durability: Durability,

    /// How often to take a snapshot of the state. With 0, only before a change of Slurm's release
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::SNAPSHOT_INTERVAL.as_secs())]
    #[arg(value_parser = value_parser!(u64).range(..=*Settings::SNAPSHOT_INTERVAL_RANGE.end()))]
    snapshot_interval: u64,

    /// How much of the volume snapshots may fill
    #[arg(long, value_name = "PERCENT", default_value_t = Settings::SNAPSHOT_SHARE)]
    #[arg(value_parser = RangedU64ValueParser::<u8>::new().range(Settings::SNAPSHOT_SHARE_RANGE))]
    snapshot_share: u8,

    /// Start from this snapshot. That is done once, so the option may stay. With `import`, a
    /// volume that has no state waits for `snapshot restore`
    #[arg(long, value_name = "NAME")]
    restore: Option<String>,

    /// slurmctld -D, or a script that runs it in the foreground
    #[arg(last = true, required = true)]
    command: Vec<OsString>,

    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Durability {
    /// They do, unless the guard cannot serve this slurmctld
    On,
    /// They do not, and a crash loses up to 5 s of them
    Off,
    /// They do, or slurmctld is stopped
    Required,
}

#[derive(Subcommand)]
enum Action {
    /// Copy this program into the run directory, from an init container
    Install,
    /// Print the term, the durability and the lost jobs as JSON. Fails unless a guard runs slurmctld here
    Status,
    /// List, take, export and restore copies of the state
    #[command(subcommand)]
    Snapshot(SnapshotAction),
}

#[derive(Subcommand)]
enum SnapshotAction {
    /// Print the snapshots on the volume, oldest first
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Take a snapshot now, and print its name
    Take,
    /// Write a snapshot to stdout, as a gzipped tar archive
    Export {
        /// [default: the present state]
        name: Option<String>,
    },
    /// Keep an export from stdin as a snapshot, and print its name
    Import,
    /// Make the guard start from a snapshot. A running guard stops slurmctld and exits for that
    Restore {
        /// The snapshot, or - for an export from stdin
        name: String,
        /// The lowest id for new jobs [default: past all that were given out, as far as is known]
        #[arg(long, value_name = "ID", value_parser = value_parser!(u32).range(1..1 << 26))]
        next_job_id: Option<u32>,
    },
}

fn main() -> ExitCode {
    let code = run(Cli::parse()).unwrap_or_else(|error| {
        log::note(format!("error: {error}"));
        match error {
            Failure::Guard(error) => error.exit_code(),
            Failure::Stdout(_) | Failure::Terminal => health_guard::Error::EXIT_FAILED,
        }
    });
    log::flush();
    ExitCode::from(code)
}

fn run(cli: Cli) -> Result<u8> {
    let run_dir = RunDir::new(&cli.run_dir)?;
    match cli.action {
        Some(Action::Install) => Ok(run_dir.install().map(|()| 0)?),
        Some(Action::Status) => print_json(&run_dir.report()?).map(|()| 0),
        Some(Action::Snapshot(action)) => {
            snapshot(&Snapshots::open(&cli.volume)?, action).map(|()| 0)
        }
        None => {
            let mut settings = Settings::new(cli.volume, run_dir, cli.command);
            settings.lease_timeout = Duration::from_secs(cli.lease_timeout);
            settings.stop_timeout = Duration::from_secs(cli.stop_timeout);
            settings.durability = match cli.durability {
                Durability::On => DurabilityMode::On,
                Durability::Off => DurabilityMode::Off,
                Durability::Required => DurabilityMode::Required,
            };
            settings.snapshot_interval =
                (cli.snapshot_interval > 0).then(|| Duration::from_secs(cli.snapshot_interval));
            settings.snapshot_share = cli.snapshot_share;
            settings.restore = cli.restore;
            Ok(health_guard::run(settings)?)
        }
    }
}

fn snapshot(snapshots: &Snapshots, action: SnapshotAction) -> Result<()> {
    match action {
        SnapshotAction::List { json: true } => print_json(&snapshots.list()?),
        SnapshotAction::List { json: false } => snapshots.list()?.iter().try_for_each(|snapshot| {
            print(&format!("{:<40} {:>9} KiB", snapshot.name, snapshot.bytes.div_ceil(1024)))
        }),
        SnapshotAction::Take => print(&snapshots.take()?),
        SnapshotAction::Export { name } => {
            Ok(snapshots.export(name.as_deref(), binary(io::stdout())?)?)
        }
        SnapshotAction::Import => print(&snapshots.import(binary(io::stdin())?)?),
        SnapshotAction::Restore { mut name, next_job_id } => {
            if name == "-" {
                name = snapshots.import(binary(io::stdin())?)?;
            }
            snapshots.request_restore(&name, next_job_id)?;
            print(&format!("the guard will restore {name} when it next starts"))
        }
    }
}

/// A terminal changes bytes on their way, also that of `kubectl exec -t`.
fn binary<T: IsTerminal>(stream: T) -> Result<T> {
    if stream.is_terminal() { Err(Failure::Terminal) } else { Ok(stream) }
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&serde_json::to_string(value).map_err(io::Error::from)?)
}

fn print(line: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}
