//! OpenKruise's webhook, without whose answer no pod can be deleted.

use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::Api;
use kube::api::ListParams;

use crate::api::call;
use crate::context::Context;

const SERVICE: &str = "kubernetes.io/service-name=kruise-webhook-service";

/// Whether it exists, and would die with this node. It is only a warning, so a failure to
/// look, as without the right to, holds nothing up.
pub(super) async fn runs_only_on(context: &Context, node: Option<&str>) -> bool {
    let slices = Api::<EndpointSlice>::all(context.client.clone());
    let params = ListParams::default().labels(SERVICE);
    let Ok(slices) = call("list endpointslices", slices.list(&params)).await else { return false };
    let ready = slices.iter().flat_map(|slice| &slice.endpoints).filter(|endpoint| {
        endpoint.conditions.as_ref().is_none_or(|conditions| conditions.ready != Some(false))
    });
    let hosts: Vec<_> = ready.map(|endpoint| endpoint.node_name.as_deref()).collect();
    node.is_some() && !hosts.is_empty() && hosts.iter().all(|host| *host == node)
}
