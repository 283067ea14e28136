//! A site whose controller came from `helm install`, and whose Slurm from a `SlurmController`.

use std::ops::Deref;
use std::process::Output;

use kubernetes_lab::{Pod, Site, SiteBuilder, wait_for, wait_until};
use serde_json::{Value, json};

/// The name for which [`Site`] reads the health status.
pub const NAME: &str = "slurm-controller-primary";
pub const POD: &str = "slurm-controller-primary-0";
pub const IMAGE: &str = "localhost/slurm-health-controller:0.2.0";
pub const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy");
pub const RELEASE: &str = "flurm";

pub struct Installed {
    site: Site,
    address: String,
    worker_address: String,
}

impl Deref for Installed {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = ["logs", "--tail=40", "--prefix", "--ignore-errors", "--request-timeout=5s"];
            for args in [
                vec!["get", "slurmcontrollers", "--output=jsonpath={..status}"],
                [&logs[..], &["--selector=app.kubernetes.io/instance"]].concat(),
                [&logs[..], &["--all-containers", POD]].concat(),
            ] {
                eprintln!("{}", self.kubectl(&args).unwrap_or_else(|error| error));
            }
        }
    }
}

impl Installed {
    /// With the chart's defaults, so its controller watches only the site's namespace.
    pub fn new(site: SiteBuilder) -> Self {
        let installed = Self::without_chart(site);
        installed.install(&[]);
        installed
    }

    pub fn without_chart(site: SiteBuilder) -> Self {
        let site = site.controller_replicas(0).start();
        let archive = site.lab().dir().join("images/chart.tar");
        site.nodes().iter().for_each(|node| site.lab().load(&archive, node));
        let free_address = |name: &str| {
            let spec = json!({"selector": {"app": "worker"}, "ports": [{"port": 6818}]});
            let path = site.path("api/v1", "services");
            site.lab().request("POST", &path, &json!({"metadata": {"name": name}, "spec": spec}));
            text(&site.lab().get(&format!("{path}/{name}"))["spec"]["clusterIP"])
        };
        let (address, worker_address) = (free_address("borrowed"), free_address("worker"));
        site.lab().request("DELETE", &site.path("api/v1", "services/borrowed"), &Value::Null);
        Self { site, address, worker_address }
    }

    pub fn install(&self, options: &[&str]) {
        self.install_as(RELEASE, options);
    }

    pub fn install_as(&self, release: &str, options: &[&str]) {
        self.helm_in_lab("install", release, &format!("{DEPLOY}/chart"), options);
    }

    /// Installs or upgrades a release, with the values that the lab needs.
    pub fn helm_in_lab(&self, verb: &str, release: &str, chart: &str, options: &[&str]) {
        let common = ["--set=exclusiveDrivers={exclusive.lab}", "--set=nodeSelector.lab/pool=base"];
        self.helm(&[&[verb, release, chart], &common[..], options].concat());
    }

    pub fn upgrade(&self, option: &str) {
        self.helm(&["upgrade", RELEASE, &format!("{DEPLOY}/chart"), "--reuse-values", option]);
        self.kubectl(&["rollout", "status", "--timeout=180s", "deployment", RELEASE]).unwrap();
    }

    pub fn uninstall(&self) {
        self.helm(&["uninstall", RELEASE]);
        wait_until("the controller has gone", || self.replicas().is_empty());
    }

    fn helm(&self, args: &[&str]) {
        let helm = std::env::var("FLURM_HELM").expect("tests/kubernetes/run sets FLURM_HELM");
        let mut command = self.lab().command(&["run", &helm, "--namespace", self.namespace()]);
        let Output { status, stderr, .. } = command.args(args).output().unwrap();
        assert!(status.success(), "helm {args:?}: {}", String::from_utf8_lossy(&stderr));
    }

    /// The controller's pods.
    pub fn replicas(&self) -> Vec<Pod> {
        self.pods(&format!("app.kubernetes.io/instance={RELEASE}"))
    }

    /// Applies all that Slurm needs, and waits until it serves and its probes are armed.
    pub fn deploy(&self, slurm_conf: &str, spec: Value) {
        self.apply_config(slurm_conf);
        self.apply_key_and_worker();
        self.apply_resource(spec).unwrap();
        self.await_slurm();
    }

    /// Later lines override earlier ones.
    pub fn apply_config(&self, more: &str) {
        let Self { address, worker_address, .. } = self;
        let conf = format!(
            "ClusterName=lab\nSlurmctldHost={POD}({address})\nSlurmUser=slurm\n\
             StateSaveLocation=/run/slurmctld-guard/state\nProctrackType=proctrack/linuxproc\n\
             TaskPlugin=task/none\nMpiDefault=none\nMailProg=/bin/true\nReturnToService=2\n\
             SlurmdParameters=config_overrides\n\
             NodeName=worker NodeAddr={worker_address} CPUs=4\n\
             PartitionName=main Nodes=worker Default=YES\n{more}\n"
        );
        let data = json!({"slurm.conf": conf, "cgroup.conf": "CgroupPlugin=disabled\n"});
        let metadata = json!({"name": "slurm-config"});
        let map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        self.apply(&map.to_string());
    }

    pub fn apply_key_and_worker(&self) {
        self.apply_key_and_worker_with("");
    }

    /// The worker runs this command first.
    pub fn apply_key_and_worker_with(&self, command: &str) {
        self.apply(&include_str!("../../../manifests/chart-site.yaml").replace("$FIRST", command));
    }

    /// Applies the `SlurmController`, with these fields in place of the usual ones.
    pub fn apply_resource(&self, changes: Value) -> Result<String, String> {
        let mut spec = json!({
            "image": "localhost/slurm:lab",
            "runAsUser": 64030,
            "storage": {"className": "exclusive", "size": "256Mi"},
            "config": {"configMapName": "slurm-config"},
            "auth": {"secretName": "slurm-key"},
            "clusterIP": self.address,
            "placement": {"nodeSelector": {"lab/pool": self.pool()}},
        });
        changes.as_object().unwrap().iter().for_each(|(key, value)| spec[key] = value.clone());
        let resource = json!({
            "apiVersion": "health.slurm.io/v1",
            "kind": "SlurmController",
            "metadata": {"name": NAME},
            "spec": spec,
        });
        self.try_apply(&resource.to_string())
    }

    /// An object of this resource's name.
    pub fn object(&self, group: &str, plural: &str) -> Value {
        self.lab().get(&self.path(group, &format!("{plural}/{NAME}")))
    }

    pub fn claim(&self) -> Value {
        self.lab().get(&self.path("api/v1", &format!("persistentvolumeclaims/{NAME}-state")))
    }

    /// Waits until a condition of the `SlurmController` has this reason, and gives its message.
    #[track_caller]
    pub fn await_reason(&self, kind: &str, reason: &str) -> String {
        wait_for(&format!("the SlurmController's {kind} is {reason}"), || {
            let resource = self.object("apis/health.slurm.io/v1", "slurmcontrollers");
            let found = resource["status"]["conditions"].as_array()?.iter().find(|each| {
                each["type"] == kind
                    && each["reason"] == reason
                    && each["observedGeneration"] == resource["metadata"]["generation"]
            });
            found.map(|condition| text(&condition["message"]))
        })
    }

    #[track_caller]
    pub fn await_slurm(&self) -> Pod {
        self.await_reason("Ready", "Ready");
        wait_until("Slurm serves", || self.serves());
        self.await_healthy();
        self.pod(POD).unwrap()
    }

    /// The running placeholders, once there are this many and none shares slurmctld's node.
    #[track_caller]
    pub fn await_placeholders(&self, count: usize) -> Vec<Pod> {
        wait_for("the placeholders run on other nodes", || {
            let node = self.pod(POD)?.node;
            let mut pods = self.pods("health.slurm.io/role=placeholder");
            pods.retain(|pod| pod.ready && !pod.terminating && pod.node != node);
            (pods.len() == count).then_some(pods)
        })
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// A health spec that finds faults sooner than the defaults do, and keeps failed nodes.
pub fn brisk_health() -> Value {
    json!({
        "checkInterval": "4s",
        "retryInterval": "2s",
        "restarts": {"limit": 100},
        "nodes": {"silenceTimeout": "12s", "removal": "Keep"},
    })
}

/// The fields that put the state on a volume which every node can always write.
pub fn on_shared_volume() -> Value {
    let storage = json!({"className": "shared", "size": "256Mi", "accessMode": "ReadWriteMany"});
    json!({"storage": storage, "health": brisk_health()})
}
