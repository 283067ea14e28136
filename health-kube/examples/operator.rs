//! An operator of your own, with the health controller inside it.
//!
//! Its own work is small: it gives every slurmctld StatefulSet in its namespace a
//! `SlurmControllerHealth`. The embedded controller then restarts or moves that slurmctld when it fails.

use std::error::Error;

use futures::{StreamExt, future};
use health_kube::Options;
use health_kube::crd::{HealthSpec, Remediation, SlurmControllerHealth};
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::api::{Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Config, Resource, ResourceExt};
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let cluster = Config::infer().await?;
    tokio::spawn(operate(Client::try_from(cluster.clone())?));

    let mut options = Options::new("[::]:8080".parse()?);
    options.watch_namespaces = vec![cluster.default_namespace.clone()];
    let mut terminate = signal(SignalKind::terminate())?;
    let shutdown = async move { _ = terminate.recv().await };
    Ok(tokio::spawn(health_kube::serve(cluster, options, shutdown)).await??)
}

async fn operate(client: Client) {
    let sets = Api::<StatefulSet>::default_namespaced(client.clone());
    let changes = watcher(sets, watcher::Config::default()).default_backoff().applied_objects();
    let mut slurmctlds =
        changes.filter_map(|set| future::ready(set.ok().filter(runs_slurmctld))).boxed();
    while let Some(set) = slurmctlds.next().await {
        if let Err(error) = have_watched(&client, &set).await {
            eprintln!("cannot have {} watched: {error}", set.name_any());
        }
    }
}

fn runs_slurmctld(set: &StatefulSet) -> bool {
    let pod = set.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    pod.is_some_and(|pod| pod.containers.iter().any(|container| container.name == "slurmctld"))
}

async fn have_watched(client: &Client, set: &StatefulSet) -> kube::Result<SlurmControllerHealth> {
    let mut spec = HealthSpec::default();
    spec.0.remediation = Remediation::Pod;
    let mut health = SlurmControllerHealth::new(&set.name_any(), spec);
    health.owner_references_mut().extend(set.owner_ref(&()));
    let (api, params) = (Api::default_namespaced(client.clone()), PatchParams::apply("operator"));
    api.patch(&set.name_any(), &params, &Patch::Apply(&health)).await
}
