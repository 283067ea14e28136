//! Tells the journal and the nodes of a change. Neither is needed for the change to take effect.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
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
            let addresses =
                hosts.into_iter().flat_map(|host| (host.as_str(), port).to_socket_addrs());
            addresses.flatten().for_each(|address| drop(wake(address)));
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

fn wake(address: SocketAddr) -> std::io::Result<usize> {
    let socket = match address {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    };
    // systemd cannot flush an empty datagram, so there is one byte. Nobody reads it.
    socket?.send_to(b"!", address)
}
