//! What a move must not interrupt, besides jobs.

use std::fs::File;

use flurm_core::ports::{PortError, PortResult};
use flurm_core::printable;
use rustix::process::{FlockType, fcntl_getlk};

use crate::bus::Bus;

/// Plain dpkg takes no inhibitor, and rpm only with a plugin. Both hold these throughout.
const PACKAGE_LOCKS: [(&str, &str); 4] = [
    ("apt or dpkg", "/var/lib/dpkg/lock-frontend"),
    ("dpkg", "/var/lib/dpkg/lock"),
    ("rpm", "/var/lib/rpm/.rpm.lock"),
    ("rpm", "/usr/lib/sysimage/rpm/.rpm.lock"),
];

/// Refuses while packages are being changed, or root has told logind to block a shutdown.
///
/// No other user can hold up a move, or a job could keep a node from ever going home.
pub(crate) fn check(bus: &Bus) -> PortResult<()> {
    let refuse = |cause: String| Err(PortError::Refused(format!("cannot reboot now: {cause}")));
    if let Some((program, path)) = PACKAGE_LOCKS.iter().find(|(_, path)| is_locked(path)) {
        return refuse(format!("{program} is changing packages, and holds {path}; let it finish"));
    }
    type Inhibitor = (String, String, String, String, u32, u32);
    // Without logind there are none.
    let inhibitors: Vec<Inhibitor> = bus.call_logind("ListInhibitors").unwrap_or_default();
    let blocks = |(what, _, _, mode, uid, _): &&Inhibitor| {
        *uid == 0 && mode.starts_with("block") && what.split(':').any(|it| it == "shutdown")
    };
    match inhibitors.iter().find(blocks) {
        Some((_, who, why, ..)) => refuse(format!(
            "{} inhibits it ({}); let it finish, or see systemd-inhibit --list",
            printable(who),
            printable(why)
        )),
        None => Ok(()),
    }
}

/// Only a lock for writing stands in the way of one for reading, and only root can take that.
fn is_locked(path: &str) -> bool {
    let holder = |file| fcntl_getlk(file, &FlockType::ReadLock.into());
    File::open(path).is_ok_and(|file| matches!(holder(file), Ok(Some(_))))
}
