//! The units and commands that a profile names.

use flurm_core::config::Profile;
use flurm_core::ports::{PortError, PortResult};

use crate::Layout;
use crate::bus::Bus;

/// A typo found here costs nothing. Found on arrival, it costs a drain and two reboots.
pub(super) fn check(layout: &Layout, profile: &Profile) -> PortResult<()> {
    let brought = profile.mounts.iter().map(|it| &it.path);
    let brought: Vec<_> = brought.chain(profile.files.iter().map(|it| &it.path)).collect();
    let programs = profile.after_arrive.iter().chain(&profile.verify).map(|it| &it.program);
    for program in programs.filter(|it| !brought.iter().any(|path| it.starts_with(path))) {
        if !layout.path(program).is_file() {
            let program = program.display();
            return refuse(format!("{program} does not exist: install it, or correct flurm.toml"));
        }
    }
    match unit_where(profile, "LoadState", |state| state != "loaded")? {
        Some(unit) => {
            refuse(format!("{unit} is missing or masked: install it, or correct flurm.toml"))
        }
        None => Ok(()),
    }
}

/// A unit that is still starting passes, since it may be ordered after slurmd.
pub(super) fn verify(profile: &Profile) -> PortResult<()> {
    match unit_where(profile, "ActiveState", |state| state == "failed")? {
        Some(unit) => refuse(format!("{unit} has failed: see systemctl status {unit}")),
        None => Ok(()),
    }
}

fn unit_where<'p>(
    profile: &'p Profile,
    property: &str,
    is_wrong: fn(&str) -> bool,
) -> PortResult<Option<&'p String>> {
    if profile.units.is_empty() {
        return Ok(None);
    }
    let bus = Bus::connect()?;
    for unit in &profile.units {
        if is_wrong(&bus.unit(unit)?.get::<String>("Unit", property)?) {
            return Ok(Some(unit));
        }
    }
    Ok(None)
}

fn refuse(cause_and_fix: String) -> PortResult<()> {
    Err(PortError::Refused(cause_and_fix))
}
