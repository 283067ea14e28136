//! One scenario's namespace and nodes.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::json::{condition, text};
use crate::{Lab, wait_until};

/// The pool of n1 and n2, which every scenario shares and none may break.
const BASE_POOL: &str = "base";

/// What holds slurmctld's state.
#[derive(Clone, Copy, Debug)]
pub enum Storage {
    /// The storage class `exclusive`: one node at a time, and a detach cuts the old one off.
    Exclusive,
    /// The storage class `ceph`: the same, from a driver that is named like Ceph's.
    Ceph,
    /// The storage class `shared`: every node can always write it.
    Shared,
}

/// A pod, as it was when it was looked at.
#[derive(Clone, Debug)]
pub struct Pod {
    /// Its name.
    pub name: String,
    /// Tells it from a replacement of the same name.
    pub uid: String,
    /// Empty until it is scheduled.
    pub node: String,
    /// Empty until it has a sandbox.
    pub ip: String,
    /// The id of its first container.
    pub container: String,
    /// How often the kubelet has started that one again.
    pub restarts: u64,
    /// Whether its Ready condition is true.
    pub ready: bool,
    /// Whether somebody has deleted it.
    pub terminating: bool,
}

impl Pod {
    /// Where containerd keeps the first container's files on the node.
    pub(crate) fn task_dir(&self) -> String {
        format!("/run/containerd/io.containerd.runtime.v2.task/k8s.io/{}", self.container)
    }
}

impl From<&Value> for Pod {
    fn from(pod: &Value) -> Self {
        let container = text(&pod["status"]["containerStatuses"][0]["containerID"]);
        Self {
            name: text(&pod["metadata"]["name"]),
            uid: text(&pod["metadata"]["uid"]),
            node: text(&pod["spec"]["nodeName"]),
            ip: text(&pod["status"]["podIP"]),
            container: container.replace("containerd://", ""),
            restarts: pod["status"]["containerStatuses"][0]["restartCount"].as_u64().unwrap_or(0),
            ready: condition(pod, "Ready")["status"] == "True",
            terminating: !pod["metadata"]["deletionTimestamp"].is_null(),
        }
    }
}

/// Describes a [`Site`]. By default: Slurm on an exclusive disk and one controller replica, all on
/// the shared nodes.
#[must_use]
pub struct SiteBuilder {
    name: String,
    own_nodes: usize,
    storage: Option<Storage>,
    replicas: usize,
    controller_on_own_nodes: bool,
    alone: bool,
}

impl SiteBuilder {
    /// Boots nodes for this scenario to break. slurmctld runs on them.
    pub fn own_nodes(self, count: usize) -> Self {
        Self { own_nodes: count, ..self }
    }

    /// Chooses the state volume.
    pub fn storage(self, storage: Storage) -> Self {
        Self { storage: Some(storage), ..self }
    }

    /// Deploys no Slurm.
    pub fn without_slurm(self) -> Self {
        Self { storage: None, ..self }
    }

    /// How many controller pods to run. With 0, only its ServiceAccount exists.
    pub fn controller_replicas(self, replicas: usize) -> Self {
        Self { replicas, ..self }
    }

    /// Runs the controller on the nodes that the scenario breaks.
    pub fn controller_on_own_nodes(self) -> Self {
        Self { controller_on_own_nodes: true, ..self }
    }

    /// Has the lab to itself.
    pub fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    /// Creates it all, and waits until Slurm serves and the controller is ready.
    pub fn start(self) -> Site {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let lab = if self.alone { Lab::alone() } else { Lab::shared() };
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        let namespace = format!("{}-{}-{count}", self.name, std::process::id());
        let mut site = Site { lab, namespace, nodes: Vec::new() };
        site.create_namespace();
        site.add_nodes(self.own_nodes);

        let mut controller_pool = BASE_POOL;
        if self.controller_on_own_nodes {
            controller_pool = site.pool();
            let archive = site.lab.dir().join("images/slurm-health-controller.tar");
            site.nodes.iter().for_each(|node| site.lab.load(&archive, node));
        }
        let controller = include_str!("../manifests/controller.yaml")
            .replace("$POOL", controller_pool)
            .replace("$REPLICAS", &self.replicas.to_string());
        site.apply(&controller);
        if let Some(storage) = self.storage {
            site.deploy_slurm(storage);
        }
        wait_until("the controller is ready", || {
            site.controllers().iter().filter(|pod| pod.ready).count() == self.replicas
        });
        site
    }
}

/// One scenario's namespace and nodes. Dropping it removes them.
pub struct Site {
    lab: Lab,
    namespace: String,
    nodes: Vec<String>,
}

impl Site {
    /// Starts describing a site. The name begins its namespace's name.
    pub fn named(name: &str) -> SiteBuilder {
        SiteBuilder {
            name: name.to_owned(),
            own_nodes: 0,
            storage: Some(Storage::Exclusive),
            replicas: 1,
            controller_on_own_nodes: false,
            alone: false,
        }
    }

    /// The lab that it is in.
    pub fn lab(&self) -> &Lab {
        &self.lab
    }

    /// Its namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Its own nodes.
    pub fn nodes(&self) -> &[String] {
        &self.nodes
    }

    /// The value of the node label `lab/pool` that selects where slurmctld may run.
    pub fn pool(&self) -> &str {
        if self.nodes.is_empty() { BASE_POOL } else { &self.namespace }
    }

    /// A host directory that nodes see as `/control/NAMESPACE`, and slurmctld's pod as `/control`.
    pub fn control_dir(&self) -> PathBuf {
        self.lab.dir().join("control").join(&self.namespace)
    }

    /// The API path of something in the namespace, such as `("api/v1", "pods/worker")`.
    pub fn path(&self, group: &str, rest: &str) -> String {
        format!("/{group}/namespaces/{}/{rest}", self.namespace)
    }

    /// Runs kubectl in the namespace.
    pub fn kubectl(&self, args: &[&str]) -> Result<String, String> {
        self.lab.kubectl(&[&["--namespace", &self.namespace], args].concat(), "")
    }

    /// Applies manifests, after filling in `$NAMESPACE` and `$POOL`.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        if let Err(error) = self.try_apply(manifests) {
            panic!("applying a manifest: {error}");
        }
    }

    /// Like [`Site::apply`], but gives the API server's complaint.
    pub fn try_apply(&self, manifests: &str) -> Result<String, String> {
        // `--namespace` would refuse manifests that also reach into other namespaces.
        let scope = if manifests.contains("namespace: $NAMESPACE") { "" } else { &self.namespace };
        let manifests =
            manifests.replace("$NAMESPACE", &self.namespace).replace("$POOL", self.pool());
        self.lab.kubectl(&["apply", &format!("--namespace={scope}"), "--filename=-"], &manifests)
    }

    /// The pod of this name, if there is one.
    pub fn pod(&self, name: &str) -> Option<Pod> {
        let pod = self.lab.get(&self.path("api/v1", &format!("pods/{name}")));
        (!pod.is_null()).then(|| Pod::from(&pod))
    }

    /// The pods that match a label selector.
    pub fn pods(&self, selector: &str) -> Vec<Pod> {
        let path = self.path("api/v1", &format!("pods?labelSelector={selector}"));
        self.lab.list(&path).iter().map(Pod::from).collect()
    }

    /// Whether this very pod still exists, and nobody has deleted it.
    pub fn is_untouched(&self, pod: &Pod) -> bool {
        self.pod(&pod.name).is_some_and(|now| now.uid == pod.uid && !now.terminating)
    }

    /// Runs a shell script in a pod.
    pub fn exec(&self, pod: &str, script: &str) -> Result<String, String> {
        self.kubectl(&["exec", pod, "--", "bash", "-ec", script])
    }

    /// Runs a shell script in a pod's container, on its node. Needs no kubelet and no API server.
    pub fn exec_on_node(&self, pod: &Pod, script: &str) -> Result<String, String> {
        let runc = ["runc", "--root", "/run/containerd/runc/k8s.io", "exec", &pod.container];
        let mut command = self.lab.command(&["exec", &pod.node]);
        crate::lab::output(command.args(runc).args(["bash", "-ec", script]), "")
    }

    fn create_namespace(&self) {
        fs::create_dir_all(self.control_dir()).expect("making the control directory");
        let namespace = json!({"metadata": {"name": self.namespace}});
        let (status, body) = self.lab.request("POST", "/api/v1/namespaces", &namespace);
        assert_eq!(status, 201, "{body}");
        wait_until("the namespace has its ServiceAccount", || {
            !self.lab.get(&self.path("api/v1", "serviceaccounts/default")).is_null()
        });
    }

    fn add_nodes(&mut self, count: usize) {
        for _ in 0..count {
            let node = self.lab.run(&["add-node", &format!("lab/pool={}", self.namespace)]);
            self.nodes.push(node);
        }
        wait_until("the nodes take pods", || {
            self.nodes.iter().all(|node| {
                self.lab.node_is(node, "Ready") && self.lab.node(node)["spec"]["taints"].is_null()
            })
        });
    }

    fn save_logs(&self) {
        let save = |name: &str, args: &[&str]| {
            let log = self.lab.dir().join(format!("log/{}-{name}.log", self.namespace));
            let text = self.kubectl(args).unwrap_or_else(|error| error);
            eprintln!("--- {name} ---\n{text}");
            let _ = fs::write(log, text);
        };
        save("pods", &["get", "pods", "--output=wide"]);
        save("health", &["get", "slurmcontrollerhealths", "--output=yaml"]);
        save("events", &["events"]);
        let logs = ["logs", "--selector=app=controller", "--tail=60", "--prefix"];
        save("controller", &[&logs[..], &["--ignore-errors", "--request-timeout=5s"]].concat());
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.save_logs();
        }
        let delete = |path: &str| drop(self.lab.try_request("DELETE", path, &Value::Null));
        delete(&self.path("apis/apps/v1", "deployments"));
        delete(&self.path("apis/apps/v1", "statefulsets"));
        delete(&self.path("api/v1", "pods?gracePeriodSeconds=0"));
        delete(&format!("/api/v1/namespaces/{}", self.namespace));
        for node in &self.nodes {
            // The scenario may have killed it already.
            let _ = self.lab.command(&["kill-node", node]).output();
            delete(&format!("/api/v1/nodes/{node}"));
        }
    }
}
