//! What the API server says of slurmctld's pod.

use chrono::{DateTime, Utc};
use health_core::lease::RESTORE_ADVICE;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::ResourceExt;

use super::pods::{CONTAINER, START};

/// Where a pod that mounts the user's ConfigMap itself has the hash of that and of the key.
pub const DIRECT_CONFIG_HASH: &str = "health.slurm.io/config-hash";
/// A clean end, a lease given up, SIGKILL and SIGTERM.
const ORDINARY_CODES: [i32; 4] = [0, 75, 137, 143];
const GUARD_FAILED: i32 = 125;
const MAX_LINES: usize = 3;
const MAX_LINE_CHARACTERS: usize = 240;

#[derive(Clone, Debug, Default)]
pub struct Slurmctld {
    pub name: String,
    pub uid: String,
    pub image: String,
    /// Changes when the config or a key needs a new pod.
    pub start: String,
    /// Made by release 0.1.0, whose pods mount the user's ConfigMap and not a copy.
    pub mounts_originals: bool,
    /// Of the StatefulSet's template.
    pub template: String,
    pub terminating: bool,
    pub running_since: Option<DateTime<Utc>>,
    /// It has answered in this container. Unlike Ready, this outlasts a dead kubelet.
    pub started: bool,
    pub failure: Option<Failure>,
}

/// The last time that slurmctld, its guard or munged gave up.
#[derive(Clone, Debug)]
pub struct Failure {
    pub container: String,
    pub words: String,
    /// No config causes those.
    pub is_the_guards: bool,
}

impl From<&Pod> for Slurmctld {
    fn from(pod: &Pod) -> Self {
        let status = pod.status.clone().unwrap_or_default();
        let sidecars = status.init_container_statuses.iter().flatten();
        let mut containers = status.container_statuses.iter().flatten();
        let main = containers.find(|container| container.name == CONTAINER);
        let running = main.and_then(|main| main.state.as_ref()?.running.as_ref());
        let mut specs = pod.spec.iter().flat_map(|spec| &spec.containers);
        let spec = specs.find(|container| container.name == CONTAINER);
        let direct = pod.annotations().get(DIRECT_CONFIG_HASH);
        Self {
            name: pod.name_any(),
            uid: pod.uid().unwrap_or_default(),
            image: spec.and_then(|spec| spec.image.clone()).unwrap_or_default(),
            start: pod.annotations().get(START).or(direct).cloned().unwrap_or_default(),
            mounts_originals: direct.is_some(),
            template: pod.labels().get("controller-revision-hash").cloned().unwrap_or_default(),
            terminating: pod.metadata.deletion_timestamp.is_some(),
            running_since: running
                .and_then(|it| DateTime::from_timestamp(it.started_at.as_ref()?.0.as_second(), 0)),
            started: running.is_some() && main.is_some_and(|main| main.started == Some(true)),
            failure: main
                .into_iter()
                .chain(sidecars.filter(|it| it.name == "munge"))
                .find_map(failure),
        }
    }
}

fn failure(container: &ContainerStatus) -> Option<Failure> {
    let mut states = container.state.iter().chain(&container.last_state);
    let exit = states.find_map(|state| state.terminated.as_ref())?;
    let log = exit.message.as_deref().unwrap_or_default();
    // After several failed starts, the guard's last line says how to go back.
    let advice = log.lines().rfind(|line| line.contains(RESTORE_ADVICE));
    let advice = advice.map(|line| format!("; {}", printable(line))).unwrap_or_default();
    let words = complaint(log).map(|words| words + &advice);
    (!ORDINARY_CODES.contains(&exit.exit_code)).then(|| Failure {
        container: exit.container_id.clone().unwrap_or_default(),
        is_the_guards: exit.exit_code == GUARD_FAILED,
        words: words
            .unwrap_or_else(|| format!("{} exited with {}", container.name, exit.exit_code)),
    })
}

/// Slurm's fatal line and the errors just before it, or else the last errors, without their times.
pub fn complaint(log: &str) -> Option<String> {
    let (mut lines, mut follows_an_error) = (Vec::new(), false);
    for line in log.lines() {
        let start = ["fatal: ", "error: ", "Error: "].iter().filter_map(|it| line.find(it)).min();
        if let Some(start) = start {
            if !follows_an_error {
                lines.clear();
            }
            lines.push(printable(&line[start..]));
        }
        follows_an_error = start.is_some();
        if line.contains("fatal: ") {
            break;
        }
    }
    lines.dedup();
    (!lines.is_empty()).then(|| lines[lines.len().saturating_sub(MAX_LINES)..].join("; "))
}

fn printable(line: &str) -> String {
    line.chars().filter(|character| !character.is_control()).take(MAX_LINE_CHARACTERS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_complaint_ends_with_the_fatal_line() {
        let log = "[10:00] error: old\nrunning\nslurmctld: error: b\n[10:01] error: c\x1b\n\
                   [10:02] fatal: d\nmore\nerror: later";
        assert_eq!(complaint(log).unwrap(), "error: b; error: c; fatal: d");
        assert!(complaint(&format!("error: {:9999}\nfatal: d", "")).unwrap().ends_with("fatal: d"));
        assert_eq!(complaint("all is well"), None);
    }
}
