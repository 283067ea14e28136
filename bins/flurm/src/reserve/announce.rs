//! Tells the journal and the nodes of a change. Neither is needed for the change to take effect.

use std::collections::BTreeSet;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use flurm_core::booking::Plan;
use flurm_core::printable;

use super::Session;

/// The facility `user` with the severity `notice`.
const SYSLOG_PRIORITY: u8 = 13;
const SYSLOG_TIMEOUT: Duration = Duration::from_secs(1);

impl Session<'_> {
    pub(super) fn announce(&self, plan: &Plan) {
        let port = self.config.agent().wake_port;
        if port != 0 {
            let hosts: BTreeSet<_> = plan.addresses.iter().collect();
            hosts.into_iter().for_each(|host| drop(crate::wake::send(host, port)));
        }
        drop(self.log(plan));
    }

    fn log(&self, plan: &Plan) -> std::io::Result<()> {
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(Some(SYSLOG_TIMEOUT))?;
        let (pid, who) = (std::process::id(), printable(&self.requester.name));
        let limits = if self.requester.ignores_limits { ", ignoring the limits" } else { "" };
        for line in self.summary(plan) {
            let entry = format!(
                "<{SYSLOG_PRIORITY}>flurm-reserve[{pid}]: {line}, requested by {who}{limits}"
            );
            socket.send_to(entry.as_bytes(), "/dev/log")?;
        }
        Ok(())
    }
}
