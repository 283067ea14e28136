//! Pods shaped like those of the operators that run slurmctld.
//!
//! They bear the names of the lab's plain Slurm, so all that a [`Site`] can do works on them.

use serde_json::{Value, json};

use crate::json::text;
use crate::{Site, Storage, wait_until};

const GUARD_STATE: &str = "/run/slurmctld-guard/state";
const INSTALL_GUARD: &str = "- {name: guard, image: 'localhost/slurm-health-controller:0.2.0', \
    command: [/slurmctld-guard, install], \
    volumeMounts: [{name: guard, mountPath: /run/slurmctld-guard}]}";

/// Whose pod to imitate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// As root, behind a pipe in bash, with a munge sidecar and its config in a shared jail.
    Soperator,
    /// Unprivileged, under supervisord, behind a Service that selects the active label.
    Slinky,
    /// Slinky with Slurm's own backup controller, `ctld-1`, on a shared volume.
    SlinkyWithBackup,
}

/// Describes a stand-in. By default it has no guard, and its state is on an exclusive disk.
#[derive(Clone, Debug)]
#[must_use]
pub struct StandIn {
    operator: Operator,
    guarded: bool,
    storage: Storage,
    more_config: String,
}

impl StandIn {
    /// As that operator runs it.
    pub fn new(operator: Operator) -> Self {
        let shared = operator == Operator::SlinkyWithBackup;
        let storage = if shared { Storage::Shared } else { Storage::Exclusive };
        Self { operator, guarded: false, storage, more_config: String::new() }
    }

    /// Under the guard, on a shared volume.
    pub fn guarded(self) -> Self {
        Self { guarded: true, storage: Storage::Shared, ..self }
    }

    /// Chooses the state volume.
    pub fn storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    /// Adds lines to slurm.conf, which override earlier ones.
    pub fn config(self, lines: &str) -> Self {
        Self { more_config: lines.to_owned(), ..self }
    }

    /// What slurm.conf says.
    pub fn state_save_location(&self) -> &'static str {
        if self.guarded { GUARD_STATE } else { self.state_in_volume() }
    }

    fn state_in_volume(&self) -> &'static str {
        match self.operator {
            Operator::Soperator => "/var/spool/slurmctld",
            Operator::Slinky | Operator::SlinkyWithBackup => "/var/spool/slurmctld/lab",
        }
    }

    fn pods(&self) -> &'static [&'static str] {
        match self.operator {
            Operator::Soperator | Operator::Slinky => &["ctld-0"],
            Operator::SlinkyWithBackup => &["ctld-0", "ctld-1"],
        }
    }

    fn manifests(&self) -> String {
        let manifests = match self.operator {
            Operator::Soperator => include_str!("../manifests/stand-ins/soperator.yaml"),
            _ => include_str!("../manifests/stand-ins/slinky.yaml"),
        };
        let guard = format!(
            "/run/slurmctld-guard/slurmctld-guard, --volume={}, --,",
            self.state_in_volume()
        );
        manifests
            .replace("- $INSTALL_GUARD", if self.guarded { INSTALL_GUARD } else { "" })
            .replace("$GUARD", if self.guarded { &guard } else { "" })
            .replace("$STATE_SAVE_LOCATION", self.state_save_location())
            .replace("$CONTROLLERS", &self.pods().len().to_string())
    }

    fn claim(&self) -> Value {
        let (class, mode) = match self.storage {
            Storage::Shared => ("shared", "ReadWriteMany"),
            _ => ("exclusive", "ReadWriteOnce"),
        };
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": "state-ctld-0"},
            "spec": {
                "storageClassName": class,
                "accessModes": [mode],
                "resources": {"requests": {"storage": "256Mi"}},
            },
        })
    }
}

impl Site {
    /// Deploys it in a site that was started `without_slurm`, and waits until it serves.
    pub fn deploy_stand_in(&self, stand_in: &StandIn) {
        if stand_in.guarded {
            let archive = self.lab().dir().join("images/chart.tar");
            self.nodes().iter().for_each(|node| self.lab().load(&archive, node));
        }
        let worker = include_str!("../manifests/stand-ins/worker.yaml");
        // The pods wait for slurm.conf, which needs the addresses of these Services.
        self.apply(&format!("{}\n---\n{worker}\n---\n{}", stand_in.manifests(), stand_in.claim()));
        let data = json!({
            "slurm.conf": self.slurm_conf_of(stand_in),
            "cgroup.conf": "CgroupPlugin=disabled\n",
        });
        self.create("configmaps", &json!({"metadata": {"name": "slurm-config"}, "data": data}));
        wait_until("the stand-in's pods are ready", || {
            let mut names = stand_in.pods().iter().chain(&["worker"]);
            names.all(|name| self.pod(name).is_some_and(|pod| pod.ready))
        });
        wait_until("the stand-in serves", || self.serves());
    }

    fn slurm_conf_of(&self, stand_in: &StandIn) -> String {
        let (service, worker) = (self.address_of("ctld"), self.address_of("worker"));
        let own = match stand_in.operator {
            Operator::Soperator => format!(
                "SlurmctldHost=ctld-0({service})\nSlurmUser=root\n\
                 MessageTimeout=60\nTCPTimeout=15\nSlurmctldTimeout=180\nSlurmdTimeout=180\n\
                 AuthAltTypes=auth/jwt\nAuthAltParameters=jwt_key=/var/spool/slurmctld/jwt_hs256.key"
            ),
            Operator::Slinky | Operator::SlinkyWithBackup => {
                let address = |pod: &str| match stand_in.operator {
                    Operator::SlinkyWithBackup => self.expose(pod),
                    _ => service.clone(),
                };
                let host = |pod: &&'static str| format!("SlurmctldHost={pod}({})\n", address(pod));
                format!(
                    "{}SlurmctldAddr={service}\nSlurmUser=slurm\nSlurmctldTimeout=30\n\
                     AuthType=auth/slurm\nCredType=cred/slurm\nAuthInfo=use_client_ids\n\
                     SlurmctldParameters=enable_configless\n\
                     SlurmctldLogFile=/var/log/slurm/slurmctld.log",
                    stand_in.pods().iter().map(host).collect::<String>()
                )
            }
        };
        format!(
            "ClusterName=lab\n{own}\nStateSaveLocation={}\nProctrackType=proctrack/linuxproc\n\
             TaskPlugin=task/none\nMpiDefault=none\nMailProg=/bin/true\nReturnToService=2\n\
             SlurmdParameters=config_overrides\nNodeName=worker NodeAddr={worker} CPUs=4\n\
             PartitionName=main Nodes=worker Default=YES\n{}\n",
            stand_in.state_save_location(),
            stand_in.more_config
        )
    }

    /// An address that follows the pod, in place of its name in the headless Service: the lab has
    /// no DNS.
    fn expose(&self, pod: &str) -> String {
        let spec = json!({
            "selector": {"statefulset.kubernetes.io/pod-name": pod},
            "publishNotReadyAddresses": true,
            "ports": [{"port": 6817}],
        });
        self.create("services", &json!({"metadata": {"name": pod}, "spec": spec}));
        self.address_of(pod)
    }

    fn address_of(&self, service: &str) -> String {
        let service = self.lab().get(&self.path("api/v1", &format!("services/{service}")));
        text(&service["spec"]["clusterIP"])
    }

    fn create(&self, plural: &str, object: &Value) {
        let (status, body) = self.lab().request("POST", &self.path("api/v1", plural), object);
        assert_eq!(status, 201, "{body}");
    }
}
