//! The cluster, and the faults that can be injected into it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::json::{condition, text};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/lab/lab");

/// The running lab that `FLURM_KUBE_LAB` names.
pub struct Lab {
    dir: PathBuf,
    turn: File,
}

impl Lab {
    /// Joins the other scenarios that are running.
    pub fn shared() -> Self {
        let lab = Self::connect();
        lab.turn.lock_shared().expect("locking the lab");
        lab
    }

    /// Waits to be the only scenario, for faults that every scenario would feel.
    pub fn alone() -> Self {
        let lab = Self::connect();
        lab.turn.lock().expect("locking the lab");
        lab
    }

    fn connect() -> Self {
        let dir = output(Command::new(SCRIPT).arg("dir"), "").expect("running the lab script");
        let dir = PathBuf::from(dir);
        assert!(dir.join("api.sock").exists(), "no lab is up: use tests/kubernetes/run");
        let turn = File::create(dir.join("turn.lock")).expect("lab scenarios need root");
        Self { dir, turn }
    }

    /// Where the lab keeps its files and logs.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The lab script with these arguments, for what has no method here.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(SCRIPT);
        command.args(args);
        command
    }

    /// Runs the lab script, and gives its output.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        match output(&mut self.command(args), "") {
            Ok(output) => output,
            Err(error) => panic!("lab {}: {error}", args.join(" ")),
        }
    }

    /// Runs kubectl as cluster admin, and gives its output or its complaint.
    pub fn kubectl(&self, args: &[&str], input: &str) -> Result<String, String> {
        output(self.command(&["kubectl"]).args(args), input)
    }

    /// Makes the image `localhost/NAME:lab` of a host program, and gives its archive.
    pub fn image(&self, name: &str, program: &Path) -> PathBuf {
        self.run(&["image", name, &program.to_string_lossy()]).into()
    }

    /// Imports an image archive on a node.
    pub fn load(&self, archive: &Path, node: &str) {
        self.run(&["load", &archive.to_string_lossy(), node]);
    }

    /// Cuts the node's power. Its volumes lose what was not synced.
    pub fn kill_node(&self, node: &str) {
        self.run(&["kill-node", node]);
    }

    /// Makes each detach of a PersistentVolume take this long, which may be infinite.
    pub fn delay_detach(&self, volume: &str, seconds: f64) {
        let annotations = json!({"lab/detach-seconds": seconds.to_string()});
        let path = format!("/api/v1/persistentvolumes/{volume}");
        self.patch(&path, &json!({"metadata": {"annotations": annotations}}));
    }

    /// Boots a killed node.
    pub fn start_node(&self, node: &str) {
        self.run(&["start-node", node]);
    }

    /// Kills the kubelet; the node's containers run on.
    pub fn kill_kubelet(&self, node: &str) {
        self.run(&["kill-kubelet", node]);
    }

    /// Starts a killed kubelet.
    pub fn start_kubelet(&self, node: &str) {
        self.run(&["start-kubelet", node]);
    }

    /// Drops all the node's packets; it still reaches its disks.
    pub fn partition(&self, node: &str) {
        self.run(&["partition", node]);
    }

    /// Ends a partition.
    pub fn heal(&self, node: &str) {
        self.run(&["heal", node]);
    }

    /// Stops the API server while `meanwhile` runs. Needs [`Lab::alone`].
    pub fn with_api_paused(&self, meanwhile: impl FnOnce()) {
        struct Resume<'a>(&'a Lab);
        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                self.0.run(&["resume-api"]);
            }
        }
        self.run(&["pause-api"]);
        let resume = Resume(self);
        meanwhile();
        drop(resume);
        // It first works off every connection that has waited for it.
        crate::wait_until("the API server answers again", || {
            self.request("GET", "/readyz", &Value::Null).0 == 200
        });
    }

    /// The Node object, or `Null`.
    pub fn node(&self, node: &str) -> Value {
        self.get(&format!("/api/v1/nodes/{node}"))
    }

    /// Whether the node has this condition with the status `True`.
    pub fn node_is(&self, node: &str, kind: &str) -> bool {
        condition(&self.node(node), kind)["status"] == "True"
    }

    /// The keys of the node's taints, without those that Kubernetes sets itself.
    pub fn taints(&self, node: &str) -> Vec<String> {
        let node = self.node(node);
        let taints = node["spec"]["taints"].as_array().into_iter().flatten();
        let stock = ["node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"];
        taints.map(|taint| text(&taint["key"])).filter(|key| !stock.contains(&&**key)).collect()
    }
}

pub(crate) fn output(command: &mut Command, input: &str) -> Result<String, String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| error.to_string())?;
    if let Some(mut stdin) = child.stdin.take() {
        // A child that exits without reading says why on stderr.
        let _ = stdin.write_all(input.as_bytes());
    }
    let output = child.wait_with_output().map_err(|error| error.to_string())?;
    let stdout = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if output.status.success() {
        Ok(stdout)
    } else {
        Err(stdout + String::from_utf8_lossy(&output.stderr).trim())
    }
}
