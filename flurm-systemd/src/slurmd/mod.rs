//! slurmd, and the gate that decides whether it may start and for which place.
//!
//! The gate is a file in /run that holds slurmd's options. The site's unit is left as it is; a
//! drop-in makes the file a condition. So after a boot, or once the agent has removed the file,
//! neither systemd nor Puppet can bring slurmd up in a cluster that the node has left.

mod env_file;
mod identity;
mod options;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use flurm_core::NodeName;
use flurm_core::config::{Cluster, Config, Place};
use flurm_core::ports::{Announcement, PortError, PortResult, Slurmd};
use identity::Identity;
pub(crate) use options::Options;

use crate::bus::{Bus, Mode, Unit};
use crate::layout::SLURMD_GATE;
use crate::{Installation, Layout, files};

const UNIT: &str = "slurmd.service";
const ANNOUNCEMENT: &str = "/run/flurm/announcement.json";
const VARIABLE: &str = "SLURMD_OPTIONS";
/// Each points slurmd at a key for auth/slurm, whichever cluster it is in.
const KEY_VARIABLES: [&str; 2] = ["SLURM_SACK_KEY", "SLURM_SACK_JWKS"];

/// The options with which slurmd would start if there were no Flurm.
pub(crate) fn site_options(bus: &Bus) -> PortResult<Options> {
    let unit = bus.unit(UNIT)?;
    type Exec = (String, Vec<String>, bool, u64, u64, u64, u64, u32, i32, i32);
    let commands: Vec<Exec> = unit.get("Service", "ExecStart")?;
    let command = commands.first().map(|command| command.1.as_slice());
    check_command(command)?;
    let [options, file, server] =
        site_variables(&unit, [VARIABLE, "SLURM_CONF", "SLURM_CONF_SERVER"])?;
    let options = Options::parse(&options.unwrap_or_default())?;
    Ok(options.in_unit(command.unwrap_or_default()).with_config_source(file, server))
}

/// The options in the files where the usual packages have them.
pub(crate) fn options_in_image(layout: &Layout) -> Option<Options> {
    let read = |path| files::read_text(&layout.path(path)).ok().flatten();
    let mut texts = ["/etc/default/slurmd", "/etc/sysconfig/slurmd"].into_iter().filter_map(read);
    Options::parse(&texts.find_map(|text| env_file::value(&text, VARIABLE))?).ok()
}

fn site_variables<const N: usize>(
    unit: &Unit<'_>,
    names: [&str; N],
) -> PortResult<[Option<String>; N]> {
    let environment: Vec<String> = unit.get("Service", "Environment")?;
    let paths: Vec<(String, bool)> = unit.get("Service", "EnvironmentFiles")?;
    let paths = paths.iter().filter(|(path, _)| path != SLURMD_GATE);
    let texts: Vec<_> =
        paths.map(|(path, _)| files::read_text(Path::new(path))).collect::<Result<_, _>>()?;
    Ok(names.map(|name| {
        let assigned = |entry: &String| Some(entry.strip_prefix(name)?.strip_prefix('=')?.into());
        let in_files = texts.iter().flatten().rev().find_map(|text| env_file::value(text, name));
        in_files.or_else(|| environment.iter().rev().find_map(assigned))
    }))
}

/// Refuses a slurmd that could not follow the node from cluster to cluster.
pub(crate) fn check_movable(bus: &Bus, config: &Config) -> PortResult<Options> {
    let options = site_options(bus)?;
    options.check_movable(config)?;
    identity::node_name(&options, any_scontrol(config))?;
    let mut keys = config.clusters().iter().map(|cluster| &cluster.access);
    if keys.any(|it| it.munge_key.is_some() || it.sack_key().is_some()) {
        for (name, value) in
            KEY_VARIABLES.iter().zip(site_variables(&bus.unit(UNIT)?, KEY_VARIABLES)?)
        {
            if value.is_some() {
                return Err(PortError::Refused(format!(
                    "{UNIT} has {name}, which would take one key to every cluster: remove it, and \
                     name the key under [cluster.NAME] in flurm.toml"
                )));
            }
        }
    }
    Ok(options)
}

/// The name that slurmd has been let start under, or else the one that it would take now.
pub(crate) fn node_name(
    config: &Config,
    connect: impl FnOnce() -> PortResult<Bus>,
) -> PortResult<NodeName> {
    let last = Identity::last(&Layout::live()).node;
    if let Some(name) = last.clone().filter(|_| files::exists(Path::new(SLURMD_GATE))) {
        return Ok(name);
    }
    match (connect().and_then(|bus| site_options(&bus)), last) {
        (Ok(options), _) => identity::node_name(&options, any_scontrol(config)),
        // A masked unit has no options.
        (Err(_), Some(name)) => Ok(name),
        (Err(_), None) => identity::fallback_name(),
    }
}

fn any_scontrol(config: &Config) -> Option<&Path> {
    config.clusters().iter().find_map(scontrol_of)
}

fn scontrol_of(cluster: &Cluster) -> Option<&Path> {
    cluster.access.scontrol.as_deref().filter(|_| cluster.access.client_refusal.is_none())
}

pub(crate) fn note_spool_dir() -> PortResult<()> {
    Identity::note_spool_dir(&Layout::live())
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
    // The gate is written just before each start, so its time stands for slurmd's start.
    let opened = std::fs::metadata(SLURMD_GATE).and_then(|gate| gate.modified()).ok();
    // The start job ends only once the unit is up, so reading it first misses no start.
    let starting = opened.is_some() && unit.has_job()?;
    Ok(match (opened, starting || unit.is_up()?) {
        (None, false) => Slurmd::Barred,
        (Some(_), false) => Slurmd::Stopped,
        (Some(opened), true) => Slurmd::Running { since: opened.into() },
        (None, true) => {
            let began = Duration::from_micros(unit.get("Service", "ExecMainStartTimestamp")?);
            Slurmd::Running { since: (SystemTime::UNIX_EPOCH + began).into() }
        }
    })
}

/// Says what slurmd is to announce from its next start on.
pub(crate) fn announce(announcement: &Announcement) -> PortResult<()> {
    files::write_json(Path::new(ANNOUNCEMENT), announcement)
}

pub(crate) fn open_gate(bus: &Bus, place: Place<'_>) -> PortResult<()> {
    files::write_atomically(Path::new(SLURMD_GATE), prepare(bus, place)?.as_bytes())
}

/// Brings an open gate up to date. Its time is kept, and a gate that was removed is not made again.
pub(crate) fn refresh_gate(bus: &Bus, config: &Config) -> PortResult<()> {
    let path = Path::new(SLURMD_GATE);
    let present = files::read_text(path)?.unwrap_or_default();
    let options = Options::parse(&env_file::value(&present, VARIABLE).unwrap_or_default())?;
    // A static node at home names no feature.
    let home =
        Installation::read(&Layout::live())?.and_then(|it| it.home).filter(|_| options.is_static());
    let mut features = options.features().chain(home.as_ref().map(|it| it.as_str()));
    let Some(place) = features.find_map(|it| config.place(it)) else { return Ok(()) };
    let line = prepare(bus, place)?;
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

/// Makes ready for a start at `place`, and returns the text of the gate for it.
fn prepare(bus: &Bus, place: Place<'_>) -> PortResult<String> {
    let site = site_options(bus)?;
    let node = identity::node_name(&site, scontrol_of(place.cluster))?;
    let announcement = files::read_json_or_default(Path::new(ANNOUNCEMENT));
    let options = site.for_place(&node, place, &announcement, Layout::live().is_diskless());
    let assumed = Identity::assume(&Layout::live(), node, &place.cluster.id);
    // Only TLS depends on that record, so without TLS a full disk does not keep slurmd down.
    assumed.or_else(|error| place.cluster.access.tls_ca.as_ref().map_or(Ok(()), |_| Err(error)))?;
    Ok(env_file::assignment(VARIABLE, &options.to_string()))
}

pub(crate) fn start(bus: &Bus) -> PortResult<()> {
    // systemd refuses to start a unit that has failed several times in a row, until it is reset.
    // The reset fails for a unit that is not loaded, which does no harm.
    let _: PortResult<()> = bus.call("reset slurmd", "ResetFailedUnit", &UNIT);
    bus.start(UNIT, Mode::Replace).map(drop)
}

pub(crate) fn bar(bus: &Bus) -> PortResult<()> {
    // A failure is ignored: earlier checks have noted it, and a full disk must not keep slurmd up.
    let _ = note_spool_dir();
    files::remove(Path::new(SLURMD_GATE))?;
    bus.stop(UNIT)?.wait()
}
