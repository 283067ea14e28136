//! The pod templates of slurmctld and its placeholders.

use health_core::lease::{GUARD_BINARY, GUARD_RUN_DIR};
use serde_json::{Value, json};

use super::config::{AuthType, CONFIG_DIR};
use super::desired::Workload;
use super::json::concat;
use super::owner::{CONTROLLER_LABEL, Role};
use crate::crd::{Durability, Guard};
use crate::scripts::START_MUNGED;

/// Where the guard is in its own image.
const GUARD_IN_IMAGE: &str = "/slurmctld-guard";
const STATE_MOUNT: &str = "/var/spool/slurmctld";
pub const CONTAINER: &str = "slurmctld";
/// The annotation that holds [`Workload::start`].
pub const START: &str = "health.slurm.io/start";
pub const PROBE_DIR: &str = "/etc/slurm-probe";
pub const PROBE_CONFIG: &str = "health.slurm.io/probe-config";
const HOSTNAME: &str = "kubernetes.io/hostname";
/// Puts the end of the log in the pod's status, where we find the fatal line.
const LOG_ON_ERROR: &str = "FallbackToLogsOnError";
/// The guard's 30 s for a save, and its 10 s for the way out.
const STOP_GRACE_SECS: u32 = 40;

impl Workload<'_> {
    pub(super) fn slurmctld_pod(&self, guard_image: &str) -> Value {
        let guard_mount = json!({"name": "guard", "mountPath": GUARD_RUN_DIR});
        let run_mount = json!({"name": "run", "mountPath": "/run"});
        let own_mounts = json!([
            run_mount,
            guard_mount,
            {"name": "state", "mountPath": STATE_MOUNT},
            {"name": "config", "mountPath": CONFIG_DIR, "readOnly": true},
            {"name": "probe", "mountPath": PROBE_DIR, "readOnly": true},
        ]);
        let own_env = json!([{"name": "SLURM_CONF", "value": format!("{CONFIG_DIR}/slurm.conf")}]);
        // Against loopback, because a restart cures neither DNS nor the Service.
        let ping = json!({
            "command": ["env", format!("SLURM_CONF={PROBE_DIR}/slurm.conf"), "scontrol", "ping"],
        });
        let guard = json!([GUARD_BINARY, "--volume", STATE_MOUNT]);
        let guard = concat(guard, &guard_options(&self.spec.guard));
        let slurmctld = json!({
            "name": CONTAINER,
            "image": self.spec.image,
            "command": concat(guard, &["--", "slurmctld", "-D"]),
            "terminationMessagePolicy": LOG_ON_ERROR,
            "env": concat(own_env, &self.spec.env),
            "ports": [{"name": "slurmctld", "containerPort": self.config.port}],
            "resources": self.spec.resources,
            "volumeMounts": concat(own_mounts, &self.spec.volume_mounts),
            // Half an hour: waiting for the lease or loading a large state is no failure.
            "startupProbe": {
                "exec": ping, "periodSeconds": 2, "timeoutSeconds": 10, "failureThreshold": 900,
            },
            // Ten minutes, for it cannot tell a reconfigure from a hang as the health controller
            // does. A kill that has begun holds up a delete for its whole grace, so that is short.
            "livenessProbe": {
                "exec": ping, "periodSeconds": 20, "timeoutSeconds": 15, "failureThreshold": 30,
                "terminationGracePeriodSeconds": 5,
            },
            "securityContext": unprivileged(),
        });

        let mut install = self.guard(guard_image, "install");
        install["volumeMounts"] = json!([guard_mount]);
        let munge = self.munge().map(|mut munge| {
            munge["command"] = json!(["sh", "-c", START_MUNGED.lines().last()]);
            munge["startupProbe"] = json!({
                "exec": {"command": ["munge", "--no-input"]},
                "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 120,
            });
            munge["volumeMounts"] =
                json!([run_mount, {"name": "config", "mountPath": "/etc/munge"}]);
            munge["terminationMessagePolicy"] = json!(LOG_ON_ERROR);
            munge
        });

        let mut pod = self.pod(Role::Slurmctld, slurmctld, install, munge);
        pod["metadata"]["annotations"][START] = json!(self.start);
        pod["metadata"]["annotations"][PROBE_CONFIG] = json!(self.config.loopback);
        let spec = &mut pod["spec"];
        spec["priorityClassName"] = json!(self.options.priority_class);
        spec["terminationGracePeriodSeconds"] = json!(STOP_GRACE_SECS);
        spec["volumes"] = concat(self.volumes(), &self.spec.volumes);
        // Towards a node that has the images.
        spec["affinity"]["podAffinity"] = json!({
            "preferredDuringSchedulingIgnoredDuringExecution": [{
                "weight": 100,
                "podAffinityTerm": {
                    "topologyKey": HOSTNAME,
                    "labelSelector": {"matchLabels": self.owner.selector(Role::Placeholder)},
                },
            }],
        });
        pod
    }

    /// The same images and requests as slurmctld's pod, asleep.
    pub(super) fn placeholder_pod(&self, guard_image: &str) -> Value {
        let sleep = json!(["sleep", "infinity"]);
        let main = json!({
            "name": "placeholder",
            "image": self.spec.image,
            "command": sleep,
            "resources": self.spec.resources,
            "securityContext": unprivileged(),
        });
        let munge = self.munge().map(|mut munge| {
            munge["command"] = sleep;
            munge
        });
        let mut pod =
            self.pod(Role::Placeholder, main, self.guard(guard_image, "--version"), munge);
        let spec = &mut pod["spec"];
        spec["priorityClassName"] = json!(self.options.placeholder_priority_class);
        spec["terminationGracePeriodSeconds"] = json!(0);
        // Only onto a node with none of our pods: with fewer nodes than minDomains, the emptiest
        // counts as empty. Anti-affinity would work both ways, and keep slurmctld off this node.
        spec["topologySpreadConstraints"] = json!([{
            "topologyKey": HOSTNAME,
            "maxSkew": 1,
            "minDomains": i32::MAX,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {CONTROLLER_LABEL: self.owner.name}},
        }]);
        pod
    }

    fn pod(&self, role: Role, main: Value, guard: Value, munge: Option<Value>) -> Value {
        let (spec, placement) = (self.spec, &self.spec.placement);
        let group = spec.run_as_group.or(spec.run_as_user);
        let mut labels = self.owner.labels(role);
        for (key, value) in &spec.pod_labels {
            if labels[key].is_null() {
                labels[key] = json!(value);
            }
        }
        let annotations = Some(&spec.pod_annotations).filter(|all| !all.is_empty());
        let pull_secrets = spec.image_pull_secrets.iter().map(|name| json!({"name": name}));
        json!({
            "metadata": {"labels": labels, "annotations": annotations},
            "spec": {
                "initContainers": concat(json!([guard]), munge.as_slice()),
                "containers": [main],
                "imagePullSecrets": pull_secrets.collect::<Value>(),
                "nodeSelector": placement.node_selector,
                "affinity": {"nodeAffinity": placement.node_affinity},
                "tolerations": placement.tolerations,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "securityContext": {
                    "runAsUser": spec.run_as_user,
                    "runAsGroup": group,
                    "runAsNonRoot": spec.run_as_user != Some(0),
                    "fsGroup": group,
                    "fsGroupChangePolicy": "OnRootMismatch",
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
            },
        })
    }

    fn guard(&self, image: &str, argument: &str) -> Value {
        json!({
            "name": "guard",
            "image": image,
            "command": [GUARD_IN_IMAGE, argument],
            "resources": self.spec.resources,
            "securityContext": unprivileged(),
        })
    }

    /// A sidecar, so that it outlives slurmctld's last save.
    fn munge(&self) -> Option<Value> {
        (self.config.auth == AuthType::Munge).then(|| {
            json!({
                "name": "munge",
                "image": self.spec.auth.munge_image.as_ref().unwrap_or(&self.spec.image),
                "restartPolicy": "Always",
                "resources": {"requests": {"cpu": "50m", "memory": "32Mi"}},
                "securityContext": unprivileged(),
            })
        })
    }

    fn volumes(&self) -> Value {
        let config = json!({"secretName": self.owner.live_config_name(), "defaultMode": 0o440});
        let probe_config = json!({"fieldPath": format!("metadata.annotations['{PROBE_CONFIG}']")});
        json!([
            {"name": "state", "persistentVolumeClaim": {"claimName": self.claim_name}},
            {"name": "guard", "emptyDir": {}},
            {"name": "run", "emptyDir": {"medium": "Memory"}},
            {"name": "probe", "downwardAPI": {"items": [{"path": "slurm.conf", "fieldRef": probe_config}]}},
            {"name": "config", "secret": config},
        ])
    }
}

/// Only those that are set, since an older guard knows fewer.
fn guard_options(guard: &Guard) -> Vec<String> {
    let durability = guard.durability.map(|durability| match durability {
        Durability::Preferred => "on",
        Durability::Required => "required",
        Durability::Disabled => "off",
    });
    let options = [
        guard.lease_timeout_seconds.map(|seconds| format!("--lease-timeout={seconds}")),
        durability.map(|durability| format!("--durability={durability}")),
        guard.snapshot_interval_seconds.map(|seconds| format!("--snapshot-interval={seconds}")),
        guard.snapshot_share_percent.map(|percent| format!("--snapshot-share={percent}")),
        guard.restore.as_ref().map(|name| format!("--restore={name}")),
    ];
    options.into_iter().flatten().collect()
}

fn unprivileged() -> Value {
    json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}})
}
