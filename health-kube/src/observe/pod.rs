//! Finding the slurmctld pod and its container.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use health_core::{Mending, Obstacle, PodRef, SlurmConfig, Spec, Taint};
use k8s_openapi::api::core::v1::{
    Container, ContainerStatus, EphemeralContainer, Pod, PodSpec, VolumeMount,
};
use kube::ResourceExt;
use kube::api::ListParams;

use super::scheduling::tolerates;
use crate::api::{Result, call};
use crate::context::Context;
use crate::mend;
use crate::probe::{Machines, ProbeTarget};
use crate::taints::as_node_taint;

/// Matches Slinky's pod (`slurmctld`) and Soperator's (`slurmcluster`), but not its placeholders.
const DISCOVERY: &str = "app.kubernetes.io/name in (slurmctld,slurmcluster),\
    app.kubernetes.io/component=controller,slurm.nebius.ai/controller-type!=placeholder";
const DEFAULT_GRACE_SECONDS: i64 = 30;
const DEFAULT_CONTAINER: &str = "slurmctld";
/// Enough to show the user what a wide selector matches.
const MAX_PODS: u32 = 5;

pub(super) fn selector(spec: &Spec) -> String {
    match spec.target.as_ref().and_then(|target| target.selector.as_ref()) {
        Some(selector) => {
            let pairs = selector.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
            pairs.collect::<Vec<_>>().join(",")
        }
        None => DISCOVERY.to_owned(),
    }
}

pub(super) async fn find(context: &Context, namespace: &str, spec: &Spec) -> Result<Vec<Pod>> {
    let params = ListParams::default().labels(&selector(spec)).limit(MAX_PODS);
    Ok(call("list pods", context.within::<Pod>(namespace).list(&params)).await?.items)
}

/// The pod, and the container in it that runs slurmctld.
pub(super) struct SlurmctldContainer<'a> {
    pub(super) pod: &'a Pod,
    pub(super) spec: &'a PodSpec,
    pub(super) container: &'a Container,
}

impl<'a> SlurmctldContainer<'a> {
    pub(super) fn new(pod: &'a Pod, health: &Spec) -> std::result::Result<Self, Obstacle> {
        let named = health.target.as_ref().and_then(|target| target.container.as_deref());
        let name = named.unwrap_or(DEFAULT_CONTAINER);
        let found = pod.spec.as_ref().and_then(|spec| {
            let container = match &*spec.containers {
                [only] if named.is_none() => only,
                all => all.iter().find(|container| container.name == name)?,
            };
            Some(Self { pod, spec, container })
        });
        found.ok_or_else(|| {
            let pod = pod.name_any();
            let message = format!("pod {pod} has no container '{name}': set spec.target.container");
            Obstacle::InvalidSpec(message)
        })
    }

    pub(super) fn namespace(&self) -> String {
        self.pod.namespace().unwrap_or_default()
    }

    pub(super) fn describe(&self) -> health_core::Pod {
        let Self { pod, spec, container } = self;
        // OpenKruise's kind has the same name, and the same guarantee.
        let owner = pod.owner_references().iter().find(|owner| owner.kind == "StatefulSet");
        let mut conditions =
            pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let grace = pod.metadata.deletion_grace_period_seconds.unwrap_or(0);
        let seconds = |seconds| u32::try_from(seconds).unwrap_or(u32::MAX);
        health_core::Pod {
            id: self.id(),
            stateful_set: owner.map(|owner| owner.uid.clone()),
            revision: pod.labels().get("controller-revision-hash").cloned(),
            node: spec.node_name.clone(),
            container: self.state(),
            terminating: (pod.metadata.deletion_timestamp.as_ref()).map(|_| seconds(grace)),
            grace_seconds: seconds(
                spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS),
            ),
            has_stop_hook: container.lifecycle.as_ref().is_some_and(|it| it.pre_stop.is_some()),
            mending: self.mending(),
            has_finalizers: !pod.finalizers().is_empty(),
            ready: conditions.any(|each| each.type_ == "Ready" && each.status == "True"),
            high_priority: spec.priority.is_some_and(|priority| priority > 0),
            has_liveness_probe: container.liveness_probe.is_some(),
            tolerates_keep_off: tolerates(spec, &as_node_taint(Taint::KeepOff)),
        }
    }

    /// What to probe, once the pod has a node.
    pub(super) fn probe_target(
        &self,
        service: Option<SocketAddr>,
        spare: Option<IpAddr>,
    ) -> Option<ProbeTarget> {
        self.spec.node_name.as_ref()?;
        let status = self.pod.status.as_ref();
        let address = status.and_then(|status| status.pod_ip.as_ref());
        let machine = status.and_then(|status| status.host_ip.as_ref()?.parse().ok());
        Some(ProbeTarget {
            namespace: self.namespace(),
            pod: self.id(),
            container: self.container.name.clone(),
            state: self.state(),
            address: address.and_then(|address| address.parse().ok()),
            service,
            machines: machine.zip(spare).map(|(own, spare)| Machines { own, spare }),
            started_at: self.started_at(),
            terminating: self.pod.metadata.deletion_timestamp.is_some(),
        })
    }

    /// The container that would mend the state.
    pub(super) fn mender(&self, config: &SlurmConfig) -> Option<EphemeralContainer> {
        let directory = Path::new(&config.state_directory);
        mend::container(self.container, self.mount_of(directory)?, directory, self.started_at()?)
    }

    /// The mount that holds a directory of the container.
    pub(super) fn mount_of(&self, directory: &Path) -> Option<&'a VolumeMount> {
        let mounts = self.container.volume_mounts.iter().flatten();
        let above = mounts.filter(|mount| directory.starts_with(&mount.mount_path));
        above.max_by_key(|mount| Path::new(&mount.mount_path).components().count())
    }

    fn mending(&self) -> Mending {
        let added =
            self.spec.ephemeral_containers.iter().flatten().any(|it| it.name == mend::CONTAINER);
        let statuses =
            self.pod.status.iter().flat_map(|it| it.ephemeral_container_statuses.iter().flatten());
        let mut states = statuses.filter(|it| it.name == mend::CONTAINER).flat_map(|it| &it.state);
        match (added, states.any(|state| state.terminated.is_some())) {
            (false, _) => Mending::NotTried,
            (true, false) => Mending::Running,
            (true, true) => Mending::Ended,
        }
    }

    /// When the container last started, in Unix seconds.
    fn started_at(&self) -> Option<i64> {
        let status = self.status()?;
        status.state.iter().chain(&status.last_state).find_map(|state| {
            let running = state.running.as_ref().map(|it| &it.started_at);
            let time = running.or(state.terminated.as_ref().map(|it| &it.started_at))?;
            Some(time.as_ref()?.0.as_second())
        })
    }

    fn status(&self) -> Option<&ContainerStatus> {
        let statuses = self.pod.status.as_ref()?.container_statuses.as_ref()?;
        statuses.iter().find(|status| status.name == self.container.name)
    }

    fn id(&self) -> PodRef {
        PodRef { name: self.pod.name_any(), uid: self.pod.uid().unwrap_or_default() }
    }

    fn state(&self) -> health_core::Container {
        let Some(status) = self.status() else {
            return health_core::Container::Waiting;
        };
        let running = status.state.as_ref().is_some_and(|state| state.running.is_some());
        let mut states = status.state.iter().chain(&status.last_state);
        match &status.container_id {
            Some(id) if running => health_core::Container::Running(id.clone()),
            _ if states.any(|state| state.terminated.is_some()) => health_core::Container::Exited,
            _ => health_core::Container::Waiting,
        }
    }
}
