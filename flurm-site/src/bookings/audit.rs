//! Writes who changed which loans to the system's log.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use flurm_core::booking::{Plan, Requester};
use flurm_core::{Zone, printable};

/// The facility `user` with the severity `notice`.
const SYSLOG_PRIORITY: u8 = 13;
const SYSLOG_TIMEOUT: Duration = Duration::from_secs(1);

/// Every program uses the tag `flurm-reserve`, so that one query finds all changes.
pub(super) fn log(plan: &Plan, requester: &Requester, zone: &Zone) -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    socket.set_write_timeout(Some(SYSLOG_TIMEOUT))?;
    let (pid, who) = (std::process::id(), printable(&requester.name));
    let limits = if requester.ignores_limits { ", ignoring the limits" } else { "" };
    for (what, nodes) in plan.summary(zone) {
        let entry = format!(
            "<{SYSLOG_PRIORITY}>flurm-reserve[{pid}]: {nodes}: {what}, requested by {who}{limits}"
        );
        socket.send_to(entry.as_bytes(), "/dev/log")?;
    }
    Ok(())
}
