//! The probe that needs neither the kubelet nor credentials.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::time::Duration;

use health_core::{Outcome, Probe, ProbeReport};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::check::Check;

/// Nothing in a slurmctld pod listens here, so whatever accepts a connection is a mesh's proxy.
const UNUSED_PORT: u16 = 1;
/// A proxy accepts at once. A NetworkPolicy lets the attempt time out.
const PROXY_PATIENCE: Duration = Duration::from_millis(300);
/// A message of two bytes, in protocol version 0. slurmctld logs an error, and sends one back.
const OUTDATED_MESSAGE: [u8; 6] = [0, 0, 0, 2, 0, 0];

/// `pod` is the address of the pod behind `address`.
pub(super) async fn probe(probe: Probe, address: SocketAddr, pod: Option<IpAddr>, check: Check) {
    let mut answer = pin!(async {
        match (knock(address).await, pod) {
            (Outcome::Fail, _) => Outcome::Fail,
            // A proxy closes a connection for a dead port too, so only bytes prove anything.
            (_, Some(pod)) if check.in_doubt && is_proxied(pod).await => provoke(address).await,
            (outcome, _) => outcome,
        }
    });
    let in_time = timeout(check.timeout, &mut answer).await;
    check.report(ProbeReport::Result(probe, *in_time.as_ref().unwrap_or(&Outcome::Fail)));
    let extra = check.late_timeout.saturating_sub(check.timeout);
    if in_time.is_err() && timeout(extra, answer).await == Ok(Outcome::Pass) {
        check.report(ProbeReport::Result(probe, Outcome::Pass));
    }
}

async fn is_proxied(pod: IpAddr) -> bool {
    matches!(timeout(PROXY_PATIENCE, TcpStream::connect((pod, UNUSED_PORT))).await, Ok(Ok(_)))
}

async fn provoke(address: SocketAddr) -> Outcome {
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(&OUTDATED_MESSAGE).await?;
        stream.read_u8().await
    };
    if exchange.await.is_ok() { Outcome::Pass } else { Outcome::Fail }
}

/// The kernel accepts connections for a stopped process, but only a running one closes them.
pub(super) async fn knock(address: SocketAddr) -> Outcome {
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.shutdown().await?;
        stream.read(&mut [0]).await
    };
    match exchange.await.as_ref().map_err(io::Error::kind) {
        Ok(_) => Outcome::Pass,
        Err(ErrorKind::ConnectionRefused | ErrorKind::HostUnreachable | ErrorKind::TimedOut) => {
            Outcome::Fail
        }
        // A network may withdraw the route to a dead node's pods.
        Err(ErrorKind::NetworkUnreachable) => Outcome::Fail,
        Err(_) => Outcome::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn only_a_process_that_closes_the_connection_passes() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let close = async { listener.accept().await.unwrap().0.read(&mut [0]).await.unwrap() };
        assert_eq!(tokio::join!(knock(address), close).0, Outcome::Pass);

        let unanswered = timeout(Duration::from_millis(100), knock(address)).await;
        assert!(unanswered.is_err(), "{unanswered:?}");
    }
}
