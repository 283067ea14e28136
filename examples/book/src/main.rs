//! Books nodes through the API, as a portal or an experiment's scheduler would. Run it as root:
//!
//! ```text
//! book beamline1 'n[1-4]' 2h
//! ```
//!
//! Unlike `flurm-reserve` it does not wake the nodes, so each begins to move at its next check.

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};
use std::{env, fs, io, thread};

use flurm_core::booking::{Desk, End, Request, Requester, Wanted};
use flurm_core::config::{Config, Source};
use flurm_core::ports::Clock;
use flurm_core::{Timestamp, Zone, hostlist};
use flurm_slurm::Scontrol;

const CLUSTERS_INI: &str = "/opt/flurm/etc/clusters.ini";
const FLURM_TOML: &str = "/opt/flurm/etc/flurm.toml";

struct WallClock;

impl Clock for WallClock {
    fn now(&self) -> Timestamp {
        let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Timestamp::from_epoch(elapsed.as_secs().cast_signed())
    }

    fn sleep(&self, duration: Duration) {
        thread::sleep(duration);
    }
}

fn main() -> ExitCode {
    let Err(error) = book() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn book() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [feature, nodes, length] = arguments.as_slice() else {
        return Err("usage: book FEATURE HOSTLIST DURATION".into());
    };
    let wanted = Wanted::Named(hostlist::expand(nodes)?);
    let request = Request::new(feature.parse()?, wanted, End::After(length.parse()?));

    // A portal would name its own user and their groups, and so hold them to the site's policy.
    let requester = Requester::new("root".into(), Vec::new());
    let (config, zone, slurm) = (read_config()?, Zone::utc(), Scontrol::new());
    let plan = Desk::new(&config, &zone, &slurm, &WallClock, &requester).book(&request)?;

    for (loan, _) in &plan.loans {
        println!("{} goes to {} at {}", loan.node, loan.to, loan.start);
    }
    plan.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(())
}

fn read_config() -> Result<Config, Box<dyn Error>> {
    let ini = fs::read(CLUSTERS_INI).map_err(|error| format!("{CLUSTERS_INI}: {error}"))?;
    let toml = match fs::read(FLURM_TOML) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|error| format!("{FLURM_TOML}: {error}"))?,
    };
    Ok(Config::parse(Source::new(CLUSTERS_INI, &ini), Some(Source::new(FLURM_TOML, &toml)))?)
}
