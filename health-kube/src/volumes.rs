//! The CSI volumes that a node lists as in use, which Kubernetes does not detach from it.

use std::fmt::Write;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use ring::digest::{SHA256, digest};
use serde_json::json;

use crate::api::{Result, call};
use crate::context::Context;

pub(crate) fn is_in_use(node: &Node, attachment: &str) -> bool {
    in_use(node).any(|volume| is_attached_by(volume, node, attachment))
}

/// The list is replaced as a whole, so the version guards the other volumes.
pub(crate) async fn release(context: &Context, node: &Node, attachment: &str) -> Result<()> {
    let rest: Vec<_> = in_use(node).filter(|it| !is_attached_by(it, node, attachment)).collect();
    let patch = Patch::Merge(json!({
        "metadata": {"resourceVersion": node.resource_version()},
        "status": {"volumesInUse": rest},
    }));
    let (nodes, name, params) =
        (context.cluster::<Node>(), node.name_any(), PatchParams::default());
    call("patch nodes/status", nodes.patch_status(&name, &params, &patch)).await.map(drop)
}

fn in_use(node: &Node) -> impl Iterator<Item = &String> {
    node.status.iter().flat_map(|status| status.volumes_in_use.iter().flatten())
}

fn is_attached_by(volume: &str, node: &Node, attachment: &str) -> bool {
    let csi = volume.strip_prefix("kubernetes.io/csi/").and_then(|rest| rest.split_once('^'));
    csi.is_some_and(|(driver, handle)| {
        attachment_name(handle, driver, &node.name_any()) == attachment
    })
}

/// The name that Kubernetes gives a VolumeAttachment, which saves listing them all.
pub(crate) fn attachment_name(handle: &str, driver: &str, node: &str) -> String {
    let hash = digest(&SHA256, format!("{handle}{driver}{node}").as_bytes());
    hash.as_ref().iter().fold("csi-".to_owned(), |mut name, byte| {
        let _ = write!(name, "{byte:02x}");
        name
    })
}
