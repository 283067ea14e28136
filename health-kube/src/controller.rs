//! One replica, from start to SIGTERM.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use kube::{Client, Config};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::context::{Context, Options};
use crate::{http, leader, roster, supervisor, taints, workload};

/// Why the controller could not start. Once started, it retries whatever fails.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// There is no usable kubeconfig or ServiceAccount.
    #[error("cannot find a cluster: run in a pod, or set KUBECONFIG ({0})")]
    NoCluster(String),
    /// The HTTP address cannot be bound.
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, io::Error),
    /// The operating system refused a thread or a signal handler.
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
}

/// Runs one replica of the controller, until SIGTERM or SIGINT.
pub fn run(options: Options) -> Result<(), StartError> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(options))
}

async fn serve(options: Options) -> Result<(), StartError> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let client = connect().await?;
    let listener = listen(options.listen).await;
    let listener = listener.map_err(|error| StartError::Listen(options.listen, error))?;
    let context = Arc::new(Context::new(client, options));
    tracing::info!(identity = context.identity, namespace = context.home, "started");

    tokio::select! {
        () = leader::campaign(&context) => {}
        () = supervisor::supervise(&context) => {}
        () = roster::keep(&context) => {}
        () = taints::lift_stale(&context) => {}
        () = workload::reconcile_all(&context) => {}
        () = http::serve(listener, &context) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    leader::resign(&context).await;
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

async fn connect() -> Result<Client, StartError> {
    let no_cluster = |error: &dyn std::error::Error| StartError::NoCluster(error.to_string());
    let mut config = Config::infer().await.map_err(|error| no_cluster(&error))?;
    // A write that is tried again must be decided again.
    config.default_retry = false;
    Client::try_from(config).map_err(|error| no_cluster(&error))
}
