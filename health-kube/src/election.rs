//! Leader election on a Lease, by compare-and-swap and our own monotonic clock.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;

use crate::api::{ApiError, Result, call};
use crate::context::Context;
use crate::leadership::{LEASE, LEASE_SECONDS};

const RETRY: Duration = Duration::from_secs(2);

/// A version of the Lease, and when we first saw it.
type Sighting = Option<(Option<String>, Instant)>;

pub(crate) async fn campaign(context: &Context) {
    let leadership = &context.leadership;
    let (mut sighting, mut led) = (None, false);
    loop {
        // The tenure counts from before the request, which others may see at any time after.
        let started = Instant::now();
        match try_to_lead(context, &mut sighting).await {
            Ok(leads) => leadership.record(leads, started),
            Err(ApiError::Outdated { .. }) => tracing::debug!("another replica wrote the Lease"),
            Err(error) => tracing::warn!("{error}"),
        }
        if led != leadership.is_held() {
            led = !led;
            tracing::info!("{}", if led { "became the leader" } else { "stepped down" });
        }
        tokio::time::sleep_until((started + RETRY).into()).await;
    }
}

async fn try_to_lead(context: &Context, sighting: &mut Sighting) -> Result<bool> {
    let (leases, name) = (context.within::<Lease>(&context.home), &context.options.lease_name);
    let mut lease = call("get leases", leases.get_opt(name)).await?.unwrap_or_default();
    let version = lease.metadata.resource_version.clone();
    let since = sighting.take().filter(|(seen, _)| *seen == version).map(|(_, since)| since);
    let since = since.unwrap_or_else(Instant::now);
    *sighting = Some((version.clone(), since));

    let spec = lease.spec.get_or_insert_default();
    let now = Some(MicroTime(Timestamp::now()));
    if spec.holder_identity.as_ref() != Some(&context.identity) {
        let held = spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty());
        if held && since.elapsed() < LEASE {
            return Ok(false);
        }
        spec.holder_identity = Some(context.identity.clone());
        spec.acquire_time.clone_from(&now);
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
    }
    spec.renew_time = now;
    spec.lease_duration_seconds = Some(LEASE_SECONDS.into());
    lease.metadata.name = Some(name.clone());
    let params = PostParams::default();
    match version {
        Some(_) => call("update leases", leases.replace(name, &params, &lease)).await?,
        None => call("create leases", leases.create(&params, &lease)).await?,
    };
    Ok(true)
}

/// Frees the Lease, so that the standby need not wait for it to expire.
pub(crate) async fn resign(context: &Context) {
    if !context.leadership.give_up() {
        return;
    }
    let (leases, name) = (context.within::<Lease>(&context.home), &context.options.lease_name);
    let release = async {
        let mut lease = leases.get(name).await?;
        let holder = &mut lease.spec.get_or_insert_default().holder_identity;
        if holder.take_if(|holder| *holder == context.identity).is_some() {
            leases.replace(name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    };
    match call("update leases", release).await {
        Ok(()) => tracing::info!("stepped down"),
        Err(error) => tracing::warn!("{error}"),
    }
}
