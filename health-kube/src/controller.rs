//! One replica, from start to shutdown.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use kube::{Client, Config};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::context::Context;
use crate::options::Options;
use crate::{election, http, roster, stale_taints, supervisor, workload};

/// Why the controller could not start. Once started, it retries whatever fails.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// There is no usable kubeconfig or ServiceAccount.
    #[error("cannot find a cluster: run in a pod, or set KUBECONFIG ({0})")]
    NoCluster(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The HTTP address cannot be bound.
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, #[source] io::Error),
    /// The operating system refused a thread or a signal handler.
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
}

/// Runs one replica as the whole program: on a runtime of its own, with the cluster of the pod or of
/// `KUBECONFIG`, until SIGTERM or SIGINT.
pub fn run(options: Options) -> Result<(), StartError> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let signalled = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        let cluster = Config::infer().await.map_err(|error| StartError::NoCluster(error.into()))?;
        serve(cluster, options, signalled).await
    })
}

/// Runs one replica on the caller's tokio runtime, until `shutdown` completes.
///
/// It then stops acting and frees the leader's Lease, so that another replica takes over at once.
/// Dropping the future also stops it, but leaves the Lease to expire. It sets no signal handler, and
/// logs through `tracing`.
///
/// It makes its own client from `cluster`, one that repeats no request: a write that is tried again
/// must be decided again.
pub async fn serve(
    mut cluster: Config,
    options: Options,
    shutdown: impl Future<Output = ()>,
) -> Result<(), StartError> {
    cluster.default_retry = false;
    let client = Client::try_from(cluster).map_err(|error| StartError::NoCluster(error.into()))?;
    let listener = listen(options.listen).await;
    let listener = listener.map_err(|error| StartError::Listen(options.listen, error))?;
    let context = Arc::new(Context::new(client, options));
    tracing::info!(identity = context.identity, namespace = context.home, "started");

    tokio::select! {
        () = election::campaign(&context) => {}
        () = supervisor::supervise(&context) => {}
        () = roster::keep(&context.roster, context.cluster()) => {}
        () = stale_taints::keep_lifting(&context) => {}
        () = workload::reconcile_all(&context) => {}
        () = http::serve(listener, &context) => {}
        () = shutdown => {}
    }
    election::resign(&context).await;
    Ok(())
}

/// `[::]` takes both families, and stands for `0.0.0.0` on a kernel without IPv6.
async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    match TcpListener::bind(address).await {
        Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    }
}
