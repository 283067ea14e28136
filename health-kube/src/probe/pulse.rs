//! The bare connections between checks. They also tell a dead machine from a hung slurmctld.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use health_core::Outcome;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::tcp;

/// A pulse that takes longer than this is missed.
const PATIENCE: Duration = Duration::from_secs(1);
/// A kubelet logs every connection, so it is tried only when slurmctld is this late.
const HEAD_START: Duration = Duration::from_millis(250);
/// The one port of a node that firewalls commonly leave open.
const KUBELET_PORT: u16 = 10250;

/// The pod's node, and one that could take the pod.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Machines {
    pub(crate) own: IpAddr,
    pub(crate) spare: IpAddr,
}

pub(super) async fn is_answered(address: SocketAddr) -> bool {
    timeout(PATIENCE, tcp::knock(address)).await == Ok(Outcome::Pass)
}

/// Whether slurmctld answers, and whether its machine does.
pub(super) async fn with_machine(address: SocketAddr, machines: Machines) -> (bool, Outcome) {
    let mut pulse = std::pin::pin!(is_answered(address));
    let early = timeout(HEAD_START, &mut pulse).await.ok();
    if early == Some(true) {
        return (true, Outcome::Pass);
    }
    let pulse = async { early.is_none() && pulse.await };
    match tokio::join!(pulse, is_up(machines.own), is_up(machines.spare)) {
        (false, false, true) => (false, Outcome::Fail),
        // The fault may be ours.
        (false, false, false) => (false, Outcome::Unknown),
        (answered, ..) => (answered, Outcome::Pass),
    }
}

/// A refusal is an answer too.
pub(super) async fn is_up(machine: IpAddr) -> bool {
    match timeout(PATIENCE - HEAD_START, TcpStream::connect((machine, KUBELET_PORT))).await {
        Ok(Ok(_)) => true,
        Ok(Err(error)) => error.kind() == ErrorKind::ConnectionRefused,
        Err(_) => false,
    }
}
