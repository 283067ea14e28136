//! The probe that needs neither the kubelet nor credentials.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::pin;

use health_core::{Outcome, Probe, ProbeReport};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Errand;

pub(super) async fn probe(probe: Probe, address: SocketAddr, errand: Errand) {
    let mut answer = pin!(knock(address));
    let in_time = timeout(errand.timeout, &mut answer).await;
    errand.report(ProbeReport::Result(probe, *in_time.as_ref().unwrap_or(&Outcome::Fail)));
    let extra = errand.late_timeout.saturating_sub(errand.timeout);
    if in_time.is_err() && timeout(extra, answer).await == Ok(Outcome::Pass) {
        errand.report(ProbeReport::Result(probe, Outcome::Pass));
    }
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
    use std::time::Duration;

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
