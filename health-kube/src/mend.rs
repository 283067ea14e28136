//! Running `mend-state.sh` on the state of an unguarded slurmctld.
//!
//! It runs once in each container. Where slurmctld exits too soon for that, it runs in an ephemeral
//! container, which the pod keeps; the next run then reports what that one has recorded.

use std::collections::BTreeMap;
use std::path::Path;

use health_core::lease::{JobId, Loss, Term};
use health_core::{PodRef, ProbeReport};
use k8s_openapi::api::core::v1::{Container, EphemeralContainer, Pod, VolumeMount};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use crate::api::{Result, call};
use crate::scripts::MEND_STATE;

pub(crate) const CONTAINER: &str = "slurm-health-mend";
const MOUNT_PATH: &str = "/mnt/slurm-health-state";
const MAX_LOSSES: usize = 32;

/// A container like slurmctld's that sees only the state, which is at `directory` under `mount`.
pub(crate) fn container(
    slurmctld: &Container,
    mount: &VolumeMount,
    directory: &Path,
    started_at: i64,
) -> Option<EphemeralContainer> {
    // An ephemeral container may not mount a sub-path, so it gets the whole volume.
    let directory = Path::new(MOUNT_PATH)
        .join(mount.sub_path.as_deref().unwrap_or_default())
        .join(directory.strip_prefix(&mount.mount_path).ok()?);
    let command = ["sh", "-c", MEND_STATE, "mend", directory.to_str()?, &started_at.to_string()];
    let (name, mount_path) = (mount.name.clone(), MOUNT_PATH.to_owned());
    mount.sub_path_expr.is_none().then(|| EphemeralContainer {
        name: CONTAINER.to_owned(),
        image: slurmctld.image.clone(),
        image_pull_policy: Some("IfNotPresent".to_owned()),
        command: Some(command.map(str::to_owned).into()),
        security_context: slurmctld.security_context.clone(),
        volume_mounts: Some(vec![VolumeMount { name, mount_path, ..VolumeMount::default() }]),
        ..EphemeralContainer::default()
    })
}

pub(crate) async fn add(pods: &Api<Pod>, pod: &PodRef, mender: &EphemeralContainer) -> Result<()> {
    let patch = json!({"metadata": {"uid": pod.uid}, "spec": {"ephemeralContainers": [mender]}});
    let (params, patch) = (PatchParams::default(), Patch::Strategic(patch));
    let request = pods.patch_ephemeral_containers(&pod.name, &params, &patch);
    call("patch pods/ephemeralcontainers", request).await.map(drop)
}

/// Reads the script's output.
pub(crate) fn report(output: &str) -> ProbeReport {
    let record = |line: &str| {
        let (time, job) = line.strip_prefix("emptied-jobs/")?.split_once('/')?;
        Some((Term(time.parse().ok()?), JobId(job.parse().ok()?)))
    };
    let mut jobs = BTreeMap::<Term, Vec<JobId>>::new();
    for (term, job) in output.lines().filter_map(record) {
        jobs.entry(term).or_default().push(job);
    }
    jobs.values_mut().for_each(|ids| ids.sort_unstable());
    let older = jobs.len().saturating_sub(MAX_LOSSES);
    ProbeReport::Mended {
        losses: jobs.into_iter().skip(older).map(|(term, jobs)| Loss { term, jobs }).collect(),
        changed: output.lines().any(|line| line == "changed"),
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn only_files_that_were_empty_before_the_start_are_mended() {
        let story = include_str!("scripts/mend-state.test.sh");
        let output = Command::new("sh").args(["-c", story, "story", MEND_STATE]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let ProbeReport::Mended { losses, changed } =
            report(&String::from_utf8_lossy(&output.stdout))
        else {
            panic!("not a report of mending")
        };
        assert!(changed);
        assert_eq!(losses, [Loss { term: Term(100), jobs: vec![JobId(2), JobId(10)] }]);
    }
}
