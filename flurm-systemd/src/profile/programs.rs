//! The units and commands that a profile names.

use std::path::Path;

use flurm_core::config::Profile;
use flurm_core::ports::{PortError, PortResult};

use crate::bus::Bus;
use crate::{Layout, trust};

/// Checks before the move, because a typo found on arrival costs a drain and two reboots.
pub(super) fn check(layout: &Layout, profile: &Profile) -> PortResult<()> {
    let brought = profile.mounts.iter().map(|it| &it.path);
    let brought: Vec<_> = brought.chain(profile.files.iter().map(|it| &it.path)).collect();
    let programs = profile.after_arrive.iter().chain(&profile.verify).map(|it| &it.program);
    let is_brought = |program: &Path| brought.iter().any(|path| program.starts_with(path));
    for program in programs.filter(|it| !is_brought(it)) {
        if !layout.path(program).is_file() {
            let program = program.display();
            return refuse(format!("{program} does not exist: install it, or correct flurm.toml"));
        }
    }
    let commands = profile.after_arrive.iter().chain(&profile.verify).chain(&profile.before_leave);
    commands.filter(|it| !is_brought(&it.program)).try_for_each(trust::require_command)?;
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
