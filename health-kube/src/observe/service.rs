//! The Services that lead to slurmctld.

use std::net::SocketAddr;

use health_core::SlurmConfig;
use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ListParams;

use super::pod::SlurmctldContainer;
use crate::api::{Result, call};
use crate::context::Context;

/// Slinky's Service selects this label, which its operator gives a pod only some time after its start.
const SLINKY_ACTIVE: &str = "controller.slinky.slurm.net/active";

#[derive(Default)]
pub(super) struct Services {
    /// There are some that clients use, and all of those drop a pod that is not Ready.
    pub(super) need_ready: bool,
    /// Where to probe. A headless Service has no address.
    pub(super) address: Option<SocketAddr>,
}

pub(super) async fn find(
    context: &Context,
    slurmctld: &SlurmctldContainer<'_>,
    config: Option<&SlurmConfig>,
) -> Result<Services> {
    let Some(config) = config else { return Ok(Services::default()) };
    let services = context.within::<Service>(&slurmctld.namespace());
    let services = call("list services", services.list(&ListParams::default())).await?;
    let mut routes: Vec<_> = (services.iter())
        .filter_map(|service| route(service.spec.as_ref()?, slurmctld, config.port.into()))
        .collect();
    // Beside one with an address, a headless Service only gives the pod a name.
    let has_address = |spec: &ServiceSpec| spec.cluster_ip.as_deref() != Some("None");
    if routes.iter().any(|(spec, _)| has_address(spec)) {
        routes.retain(|(spec, _)| has_address(spec));
    }
    let needs_ready = |spec: &ServiceSpec| spec.publish_not_ready_addresses != Some(true);
    Ok(Services {
        need_ready: !routes.is_empty() && routes.iter().all(|(spec, _)| needs_ready(spec)),
        address: routes.iter().find_map(|(spec, port)| {
            let address = spec.cluster_ip.as_ref()?.parse().ok()?;
            Some(SocketAddr::new(address, port.port.try_into().ok()?))
        }),
    })
}

/// The port of this Service that leads to slurmctld's, or that bears its number.
fn route<'a>(
    service: &'a ServiceSpec,
    slurmctld: &SlurmctldContainer,
    number: i32,
) -> Option<(&'a ServiceSpec, &'a ServicePort)> {
    let labels = slurmctld.pod.labels();
    let selector = service.selector.as_ref().filter(|selector| !selector.is_empty())?;
    let selected =
        selector.iter().all(|(key, value)| key == SLINKY_ACTIVE || labels.get(key) == Some(value));
    let leads_there = |port: &ServicePort| match &port.target_port {
        Some(IntOrString::Int(target)) => *target == number,
        Some(IntOrString::String(name)) => (slurmctld.container.ports.iter().flatten())
            .any(|own| own.name.as_ref() == Some(name) && own.container_port == number),
        None => false,
    };
    let port = service.ports.iter().flatten().find(|port| port.port == number || leads_there(port));
    port.filter(|_| selected).map(|port| (service, port))
}
