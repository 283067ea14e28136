//! slurmd, and the gate that decides whether it may start and for which place.
//!
//! The gate is a file in /run that holds slurmd's options. The site's unit is left as it is; a
//! drop-in makes the file a condition. So after a boot, or once the agent has removed the file,
//! neither systemd nor Puppet can bring slurmd up in a cluster that the node has left.

mod env_file;
mod options;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use flurm_core::config::Config;
use flurm_core::ports::{PortError, PortResult, Slurmd};
pub(crate) use options::Options;

use crate::bus::{Bus, Mode};
use crate::files;
use crate::layout::SLURMD_GATE;
use crate::manager::timestamp;

const UNIT: &str = "slurmd.service";
const VARIABLE: &str = "SLURMD_OPTIONS";

/// The options with which slurmd would start if there were no Flurm.
pub(crate) fn site_options(bus: &Bus) -> PortResult<Options> {
    let unit = bus.unit(UNIT)?;
    type Exec = (String, Vec<String>, bool, u64, u64, u64, u64, u32, i32, i32);
    let commands: Vec<Exec> = unit.get("Service", "ExecStart")?;
    check_command(commands.first().map(|command| command.1.as_slice()))?;

    let environment: Vec<String> = unit.get("Service", "Environment")?;
    let assigned = |entry: &String| Some(entry.strip_prefix(VARIABLE)?.strip_prefix('=')?.into());
    let mut value: Option<String> = environment.iter().rev().find_map(assigned);
    let paths: Vec<(String, bool)> = unit.get("Service", "EnvironmentFiles")?;
    for (path, _) in paths.iter().filter(|(path, _)| path != SLURMD_GATE) {
        let text = files::read_text(Path::new(path))?.unwrap_or_default();
        value = env_file::value(&text, VARIABLE).or(value);
    }
    Options::parse(&value.unwrap_or_default())
}

fn check_command(words: Option<&[String]>) -> PortResult<()> {
    let problem = match words {
        None => "is not installed, or is masked: install slurmd first",
        Some(words) if !words.iter().any(|word| word == "$SLURMD_OPTIONS") => {
            "does not pass $SLURMD_OPTIONS to slurmd: add it to its ExecStart"
        }
        Some(words) if words.iter().any(|word| word.starts_with("--conf")) => {
            "has --conf or --conf-server in its ExecStart: move them to SLURMD_OPTIONS"
        }
        Some(_) => return Ok(()),
    };
    Err(PortError::Refused(format!("{UNIT} {problem}")))
}

pub(crate) fn state(bus: &Bus) -> PortResult<Slurmd> {
    let unit = bus.unit(UNIT)?;
    // The gate is written before every start, so no slurmd that went through it is older.
    let opened = std::fs::metadata(SLURMD_GATE).and_then(|gate| gate.modified()).ok();
    // The job is read first: it ends only once the unit is up.
    let starting = opened.is_some() && unit.has_job()?;
    Ok(match (opened, starting || unit.is_up()?) {
        (None, false) => Slurmd::Barred,
        (Some(_), false) => Slurmd::Stopped,
        (Some(opened), true) => Slurmd::Running { since: timestamp(opened) },
        (None, true) => {
            let began = Duration::from_micros(unit.get("Service", "ExecMainStartTimestamp")?);
            Slurmd::Running { since: timestamp(SystemTime::UNIX_EPOCH + began) }
        }
    })
}

pub(crate) fn open_gate(options: &Options) -> PortResult<()> {
    files::write_atomically(Path::new(SLURMD_GATE), gate_text(options).as_bytes())
}

/// Brings an open gate up to date. It stays as old as it is, and one that was removed stays so.
pub(crate) fn refresh_gate(bus: &Bus, config: &Config) -> PortResult<()> {
    let path = Path::new(SLURMD_GATE);
    let present = files::read_text(path)?.unwrap_or_default();
    let options = Options::parse(&env_file::value(&present, VARIABLE).unwrap_or_default())?;
    let Some(place) = options.features().find_map(|it| config.place(it)) else { return Ok(()) };
    let places: Vec<_> = config.places().map(|place| place.feature.clone()).collect();
    let line = gate_text(&site_options(bus)?.for_place(place, &places));
    if line == present {
        return Ok(());
    }
    let rewritten = File::options().write(true).open(path).and_then(|mut gate| {
        let opened = gate.metadata()?.modified()?;
        gate.write_all(line.as_bytes())?;
        gate.set_len(line.len() as u64)?;
        gate.set_modified(opened)
    });
    rewritten.map_err(files::cannot("write", path))
}

fn gate_text(options: &Options) -> String {
    env_file::assignment(VARIABLE, &options.to_string())
}

pub(crate) fn start(bus: &Bus) -> PortResult<()> {
    // A slurmd that failed several times in a row would be refused. This fails if it is not loaded.
    let _: PortResult<()> = bus.call("reset slurmd", "ResetFailedUnit", &UNIT);
    bus.start(UNIT, Mode::Replace).map(drop)
}

pub(crate) fn bar(bus: &Bus) -> PortResult<()> {
    files::remove(Path::new(SLURMD_GATE))?;
    bus.stop(UNIT)?.wait()
}
