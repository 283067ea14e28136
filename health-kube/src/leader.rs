//! Leader election on a Lease, by compare-and-swap and our own monotonic clock.
//!
//! Leadership is a deadline, not a flag: it lapses by itself when renewing fails or hangs.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use tokio::sync::watch;

use crate::api::{self, ApiError, Result, call};
use crate::context::Context;

/// How long a Lease must stay unchanged before another replica takes it.
const LEASE_SECONDS: u8 = 15;
const LEASE: Duration = Duration::from_secs(LEASE_SECONDS as u64);
/// How long after a renewal the leader may begin a write.
const TENURE: Duration = LEASE.saturating_sub(api::DEADLINE);
const RETRY: Duration = Duration::from_secs(2);

/// This replica's standing in the election.
#[derive(Default)]
pub(crate) struct Leadership {
    renewed_at: watch::Sender<Option<Instant>>,
    in_touch_at: watch::Sender<Option<Instant>>,
}

impl Leadership {
    /// Whether this replica may begin a write now.
    pub(crate) fn is_held(&self) -> bool {
        self.renewed_at.borrow().is_some_and(|time| time.elapsed() < TENURE)
    }

    /// Whether it leads, or could take over.
    pub(crate) fn is_in_touch(&self) -> bool {
        self.in_touch_at.borrow().is_some_and(|time| time.elapsed() < LEASE)
    }
}

/// A version of the Lease, and when we first saw it.
type Sighting = Option<(Option<String>, Instant)>;

pub(crate) async fn campaign(context: &Context) {
    let leadership = &context.leadership;
    let (mut sighting, mut led) = (None, false);
    loop {
        // The tenure counts from before the request, which others may see at any time after.
        let started = Instant::now();
        match try_to_lead(context, &mut sighting).await {
            Ok(leads) => {
                leadership.renewed_at.send_replace(leads.then_some(started));
                leadership.in_touch_at.send_replace(Some(started));
            }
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
    if context.leadership.renewed_at.send_replace(None).is_none() {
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
