//! The volume that holds StateSaveLocation.

use std::path::Path;

use health_core::{SlurmConfig, StateVolume};
use k8s_openapi::api::core::v1::{
    NodeSelector, PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec, Volume,
};
use k8s_openapi::api::storage::v1::VolumeAttachment;

use super::pod::SlurmctldContainer;
use crate::api::{Result, call};
use crate::context::Context;
use crate::volumes::attachment_name;

pub(super) struct State {
    pub(super) volume: StateVolume,
    /// The nodes that can mount it, unless all can.
    pub(super) reach: Option<NodeSelector>,
    /// Whether several nodes may write it at once without corrupting its file system.
    pub(super) many_writers: bool,
}

pub(super) async fn find(
    context: &Context,
    slurmctld: &SlurmctldContainer<'_>,
    config: Option<&SlurmConfig>,
) -> Result<State> {
    let plain =
        |volume| Ok(State { many_writers: volume == StateVolume::Shared, volume, reach: None });
    let Some(config) = config else { return plain(StateVolume::Unknown) };
    let claim = match mounted_at(slurmctld, Path::new(&config.state_directory)) {
        Some(Volume { persistent_volume_claim: Some(claim), .. }) => &claim.claim_name,
        Some(Volume { host_path: Some(_), .. }) => return plain(StateVolume::NodeLocal),
        Some(Volume { nfs: Some(_), .. } | Volume { cephfs: Some(_), .. }) => {
            return plain(StateVolume::Shared);
        }
        _ => return plain(StateVolume::Ephemeral),
    };
    let claims = context.within::<PersistentVolumeClaim>(&slurmctld.namespace());
    let claim = call("get persistentvolumeclaims", claims.get_opt(claim)).await?;
    let Some(name) = claim.and_then(|claim| claim.spec?.volume_name) else {
        return plain(StateVolume::Unknown);
    };
    let volumes = context.cluster::<PersistentVolume>();
    let volume = call("get persistentvolumes", volumes.get_opt(&name)).await?;
    match volume.and_then(|volume| volume.spec).zip(slurmctld.spec.node_name.as_ref()) {
        Some((spec, node)) => Ok(State {
            volume: classify(context, &spec, node).await?,
            many_writers: spec.access_modes.iter().flatten().any(|mode| mode == "ReadWriteMany"),
            reach: spec.node_affinity.and_then(|affinity| affinity.required),
        }),
        None => plain(StateVolume::Unknown),
    }
}

pub(super) async fn attachment(context: &Context, name: &str) -> Result<Option<VolumeAttachment>> {
    call("get volumeattachments", context.cluster().get_opt(name)).await
}

fn mounted_at<'a>(slurmctld: &SlurmctldContainer<'a>, directory: &Path) -> Option<&'a Volume> {
    let mount = slurmctld.mount_of(directory)?;
    slurmctld.spec.volumes.iter().flatten().find(|volume| volume.name == mount.name)
}

async fn classify(
    context: &Context,
    spec: &PersistentVolumeSpec,
    node: &str,
) -> Result<StateVolume> {
    if spec.host_path.is_some() || spec.local.is_some() || is_pinned_to(spec, node) {
        return Ok(StateVolume::NodeLocal);
    }
    let Some(csi) = &spec.csi else { return Ok(StateVolume::Shared) };
    let name = attachment_name(&csi.volume_handle, &csi.driver, node);
    if attachment(context, &name).await?.is_none() {
        return Ok(StateVolume::Shared);
    }
    let single_node = spec.access_modes.iter().flatten().all(|mode| !mode.ends_with("Many"));
    Ok(StateVolume::Attached { driver: csi.driver.clone(), attachment: name, single_node })
}

/// As the volumes of local-disk CSI drivers are.
fn is_pinned_to(spec: &PersistentVolumeSpec, node: &str) -> bool {
    let required = spec.node_affinity.as_ref().and_then(|affinity| affinity.required.as_ref());
    required.is_some_and(|selector| {
        selector.node_selector_terms.iter().all(|term| {
            let mut rules = term.match_expressions.iter().chain(&term.match_fields).flatten();
            rules.any(|rule| {
                let only = rule.values.as_deref().filter(|values| values.len() == 1);
                let names_a_node =
                    |only: &[String]| only == [node] || rule.key.ends_with("/hostname");
                rule.operator == "In" && only.is_some_and(names_a_node)
            })
        })
    })
}
