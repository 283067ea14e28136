//! The controller of a site, and its `SlurmControllerHealth`.

use std::fs;

use serde_json::{Value, json};

use crate::json::{condition, text};
use crate::{Pod, Site, wait_for, wait_until};

/// The name in the sample resource.
const NAME: &str = "slurm-controller-primary";

impl Site {
    /// Applies a `SlurmControllerHealth` with this spec, or gives the API server's complaint.
    pub fn apply_health(&self, name: &str, spec: Value) -> Result<String, String> {
        let resource = json!({
            "apiVersion": "health.slurm.io/v1",
            "kind": "SlurmControllerHealth",
            "metadata": {"name": name},
            "spec": spec,
        });
        self.try_apply(&resource.to_string())
    }

    /// Applies the site's `SlurmControllerHealth`, and waits until its probes are armed.
    pub fn watch(&self, spec: Value) {
        self.apply_health(NAME, spec).expect("applying the resource");
        self.await_healthy();
    }

    /// Like [`Site::watch`], with short timers wherever `spec` sets none.
    pub fn watch_closely(&self, mut spec: Value) {
        for (key, value) in
            [("retryInterval", "2s"), ("lateAnswerTimeout", "12s"), ("checkInterval", "5s")]
        {
            if spec[key].is_null() {
                spec[key] = value.into();
            }
        }
        self.watch(spec);
    }

    /// Merges this into the spec of the site's `SlurmControllerHealth`.
    pub fn change_spec(&self, change: Value) {
        self.lab().patch(&self.health_path(), &json!({"spec": change}));
    }

    /// Asks for slurmctld to be moved to another node.
    pub fn request_switchover(&self) {
        let annotations = json!({"health.slurm.io/switchover": "true"});
        self.lab().patch(&self.health_path(), &json!({"metadata": {"annotations": annotations}}));
    }

    /// The API requests that the controller has made so far, oldest first, such as `get pods/exec`.
    pub fn controller_requests(&self) -> Vec<String> {
        let log = fs::read_to_string(self.lab().dir().join("log/requests.log"));
        let user = format!("system:serviceaccount:{}:controller", self.namespace());
        let describe = |line: &str| {
            let request: Value = serde_json::from_str(line).ok()?;
            let [resource, part] =
                ["resource", "subresource"].map(|it| text(&request["objectRef"][it]));
            let what = format!("{} {resource}/{part}", text(&request["verb"]));
            Some(what.trim_end_matches('/').to_owned())
        };
        let log = log.expect("the API server keeps an audit log");
        log.lines().filter(|line| line.contains(&user)).filter_map(describe).collect()
    }

    /// The API path of the site's `SlurmControllerHealth`.
    pub fn health_path(&self) -> String {
        self.health_path_of(NAME)
    }

    /// The API path of any `SlurmControllerHealth` in the namespace.
    pub fn health_path_of(&self, name: &str) -> String {
        self.path("apis/health.slurm.io/v1", &format!("slurmcontrollerhealths/{name}"))
    }

    /// The status of the site's `SlurmControllerHealth`.
    pub fn status(&self) -> Value {
        self.lab().get(&self.health_path())["status"].take()
    }

    /// How many restarts and failovers the status records.
    pub fn restarts(&self) -> usize {
        self.status()["restarts"].as_array().map_or(0, Vec::len)
    }

    /// Waits until the status says that all is well, and that nothing is under way.
    #[track_caller]
    pub fn await_healthy(&self) {
        wait_until("the status says healthy", || {
            let resource = self.lab().get(&self.health_path());
            let status = &resource["status"];
            status["observedGeneration"] == resource["metadata"]["generation"]
                && status["tcpHealthy"] == true
                && condition(&resource, "Remediating")["reason"] == "Healthy"
        });
    }

    /// Waits until a condition has this reason, and gives its message.
    #[track_caller]
    pub fn await_condition(&self, kind: &str, reason: &str) -> String {
        self.await_condition_of(NAME, kind, reason)
    }

    /// Like [`Site::await_condition`], for any resource in the namespace.
    #[track_caller]
    pub fn await_condition_of(&self, name: &str, kind: &str, reason: &str) -> String {
        wait_for(&format!("condition {kind} of {name} has the reason {reason}"), || {
            let found = condition(&self.lab().get(&self.health_path_of(name)), kind);
            (found["reason"] == reason).then(|| text(&found["message"]))
        })
    }

    /// The reason and note of each Event about a `SlurmControllerHealth`, oldest first.
    pub fn events(&self) -> Vec<(String, String)> {
        let query = "events?fieldSelector=regarding.kind=SlurmControllerHealth";
        let mut events = self.lab().list(&self.path("apis/events.k8s.io/v1", query));
        events.sort_by_key(|event| text(&event["eventTime"]));
        events.iter().map(|event| (text(&event["reason"]), text(&event["note"]))).collect()
    }

    /// Waits for an Event with this reason, and gives how many there are.
    #[track_caller]
    pub fn await_event(&self, reason: &str) -> usize {
        wait_for(&format!("the Event {reason}"), || {
            Some(self.events().iter().filter(|(found, _)| found == reason).count())
                .filter(|&n| n > 0)
        })
    }

    /// How many slurmctld pods the StatefulSet has ever created.
    pub fn slurmctld_pods_created(&self) -> u64 {
        let query = "events?fieldSelector=involvedObject.name=ctld,reason=SuccessfulCreate";
        let events = self.lab().list(&self.path("api/v1", query));
        let about_pods = events.iter().filter(|event| !text(&event["message"]).contains("Claim"));
        about_pods.map(|event| event["count"].as_u64().unwrap_or(1)).sum()
    }

    /// The controller's pods.
    pub fn controllers(&self) -> Vec<Pod> {
        self.pods("app=controller")
    }

    /// The controller pod that holds the leader's Lease.
    pub fn leader(&self) -> Pod {
        let lease = self.path("apis/coordination.k8s.io/v1", "leases/slurm-health-controller");
        wait_for("a leader", || {
            let holder = text(&self.lab().get(&lease)["spec"]["holderIdentity"]);
            self.controllers().into_iter().find(|pod| holder.starts_with(&pod.name))
        })
    }

    /// Ends a pod's first container with SIGKILL.
    pub fn kill_container(&self, pod: &Pod) {
        self.signal_container(pod, "KILL");
    }

    /// Sends a signal to the first process of a pod's first container, from outside.
    pub fn signal_container(&self, pod: &Pod, signal: &str) {
        let runc = ["runc", "--root", "/run/containerd/runc/k8s.io", "kill"];
        self.lab().run(&[&["exec", &pod.node], &runc[..], &[&pod.container, signal]].concat());
    }

    /// The status code and body that a controller pod serves at `path`.
    pub fn http(&self, pod: &Pod, path: &str) -> (u16, String) {
        let proxy = self.path("api/v1", &format!("pods/{}:8080/proxy{path}", pod.name));
        self.lab().request("GET", &proxy, &Value::Null)
    }

    /// The peak resident memory of a pod's first process, in MiB.
    pub fn peak_memory_mib(&self, pod: &Pod) -> f64 {
        let script = format!("grep VmHWM /proc/$(cat {}/init.pid)/status", pod.task_dir());
        let line = self.lab().run(&["exec", &pod.node, "sh", "-c", &script]);
        let kib = line.split_whitespace().nth(1).and_then(|kib| kib.parse::<f64>().ok());
        kib.expect("VmHWM is a number") / 1024.0
    }
}
