//! The Slurm cluster of a site, as its users and its faults see it.

use std::fs;

use serde_json::{Value, json};

use crate::json::text;
use crate::{Pod, Site, Storage, wait_for, wait_until};

const SLURMCTLD: &str = "ctld-0";

impl Site {
    pub(crate) fn deploy_slurm(&self, storage: Storage) {
        let (class, mode) = match storage {
            Storage::Exclusive => ("exclusive", "ReadWriteOnce"),
            Storage::Ceph => ("ceph", "ReadWriteOnce"),
            Storage::Shared => ("shared", "ReadWriteMany"),
        };
        let manifests = include_str!("../manifests/slurm.yaml");
        self.apply(&manifests.replace("$STORAGE_CLASS", class).replace("$ACCESS_MODE", mode));
        wait_until("Slurm's pods are ready", || {
            [SLURMCTLD, "worker"].iter().all(|name| self.pod(name).is_some_and(|pod| pod.ready))
        });
        wait_until("Slurm serves", || self.serves());
    }

    /// The slurmctld pod.
    pub fn slurmctld(&self) -> Pod {
        wait_for("the slurmctld pod exists", || self.pod(SLURMCTLD))
    }

    /// Runs a script as a user would: in the worker's pod, through the Service.
    pub fn client(&self, script: &str) -> Result<String, String> {
        self.exec_on_node(&self.pod("worker").ok_or("the worker is gone")?, script)
    }

    /// Whether a user gets an answer right now.
    pub fn serves(&self) -> bool {
        self.client("timeout 2 sinfo").is_ok()
    }

    /// Waits until another pod has taken the place of `old`, and serves users.
    pub fn await_replacement(&self, old: &Pod) -> Pod {
        let new = wait_for("a replacement is ready", || {
            self.pod(&old.name).filter(|pod| pod.uid != old.uid && pod.ready)
        });
        wait_until("the replacement serves", || self.serves());
        new
    }

    /// Leaves one job running and two pending, and gives the queue. They stand for jobs that are old
    /// enough for the kernel to have written them.
    pub fn fill_queue(&self) -> Vec<String> {
        let submit = "sbatch --exclusive --output=/dev/null --wrap='sleep 3600' --job-name";
        self.client(&format!("{submit} first; {submit} second; {submit} third")).expect("sbatch");
        wait_until("the first job runs", || self.queue().iter().any(|job| job.contains("RUNNING")));
        // Slurm acknowledges before it saves. A save that holds this later job holds the rest too.
        self.client(&format!("{submit} marker --hold; scancel --name marker")).expect("sbatch");
        self.await_saved("marker");
        self.exec_on_node(&self.slurmctld(), "sync -f /state/slurm/").expect("syncing the state");
        let queue = self.queue();
        assert_eq!(queue.len(), 3, "{queue:?}");
        queue
    }

    /// Waits until `job_state` has the job of this name. Its script may still be unwritten.
    pub fn await_saved(&self, name: &str) {
        let script = format!("grep -qa {name} ${{STATE:-/state/slurm}}/job_state");
        wait_until("Slurm has saved the queue", || {
            self.exec_on_node(&self.slurmctld(), &script).is_ok()
        });
    }

    /// Has the slurmctld of `pod` reconfigure, and go on loading its `state` until `meanwhile` ends.
    pub fn while_reconfiguring(&self, pod: &Pod, state: &str, meanwhile: impl FnOnce()) {
        // It reads `clustername` as it starts, and a pipe there is as slow as we like.
        let hold = format!(
            "cd {state}; rm -f /dev/shm/{{slow,reading,go-on}}; mkfifo -m 666 /dev/shm/slow
             mv clustername name; ln -s /dev/shm/slow clustername
             {{
                 exec >/dev/shm/slow; mv name clustername; touch /dev/shm/reading
                 until [ -e /dev/shm/go-on ]; do sleep 0.5; done; cat clustername
             }} </dev/null &>/dev/null &"
        );
        self.exec_on_node(pod, &hold).expect("slowing the next start");
        self.client("scontrol reconfigure </dev/null &>/dev/null &").expect("scontrol");
        wait_until("slurmctld loads", || {
            self.exec_on_node(pod, "test -e /dev/shm/reading").is_ok()
        });
        meanwhile();
        self.exec_on_node(pod, "touch /dev/shm/go-on").expect("slurmctld's container still runs");
    }

    /// Puts the guard in front of the lab's plain slurmctld.
    pub fn add_guard(&self, lease_timeout_seconds: u32) {
        const DIR: &str = "/run/slurmctld-guard";
        let archive = self.lab().dir().join("images/slurmctld-guard.tar");
        self.nodes().iter().for_each(|node| self.lab().load(&archive, node));
        let mounts = json!([{"name": "guard", "mountPath": DIR}]);
        let timeout = format!("--lease-timeout={lease_timeout_seconds}");
        self.change_slurmctld(&json!({
            "volumes": [{"name": "guard", "emptyDir": {}}],
            "initContainers": [{
                "name": "guard",
                "image": "localhost/slurmctld-guard:lab",
                "command": ["/slurmctld-guard", "install"],
                "volumeMounts": mounts,
            }],
            "containers": [{
                "name": "slurmctld",
                "command": [format!("{DIR}/slurmctld-guard"), "--volume=/state/slurm", timeout, "--"],
                "env": [{"name": "STATE", "value": format!("{DIR}/state")}],
                "volumeMounts": mounts,
            }],
        }));
    }

    /// Sends all connections to the pod through `lab/mesh_proxy.py`, which ends with its node.
    pub fn add_mesh_proxy(&self, pod: &Pod) {
        let script = format!(
            "inside=\"nsenter --net --target $(cat {}/init.pid)\"
             $inside setsid -f python3 -B /lab/mesh_proxy.py </dev/null >/dev/null 2>&1
             until $inside ss -Hltn | grep -q :15006; do sleep 0.2; done
             $inside iptables -t nat -A PREROUTING -p tcp -j REDIRECT --to-ports 15006",
            pod.task_dir()
        );
        self.lab().run(&["exec", &pod.node, "sh", "-ec", &script]);
    }

    /// The id, name, state and restart count of each job that [`Site::fill_queue`] left.
    pub fn queue(&self) -> Vec<String> {
        let squeue = "squeue -h -S i -n first,second,third -O JobID,Name,State,RestartCnt";
        let lines = wait_for("squeue answers", || self.client(squeue).ok());
        lines.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    /// Sends a signal such as `STOP` to slurmctld.
    pub fn signal_slurmctld(&self, signal: &str) {
        self.signal(signal, "/run/slurmctld.pid");
    }

    /// Sends a signal to the munged beside slurmctld.
    pub fn signal_munged(&self, signal: &str) {
        self.signal(signal, "/run/munge/munged.pid");
    }

    fn signal(&self, signal: &str, pid_file: &str) {
        let script = format!("kill -s {signal} $(<{pid_file})");
        self.exec_on_node(&self.slurmctld(), &script).expect("sending a signal");
    }

    /// Merges this into the spec of slurmctld's pod, and waits until a pod that has it serves.
    pub fn change_slurmctld(&self, change: &Value) {
        let old = self.slurmctld();
        let patch = json!({"spec": {"template": {"spec": change}}}).to_string();
        self.kubectl(&["patch", "statefulset", "ctld", "--patch", &patch]).expect("patching");
        self.await_replacement(&old);
    }

    /// Makes every later start of the slurmctld container run this shell script first.
    pub fn before_each_start(&self, script: &str) {
        fs::write(self.control_dir().join("before-start"), script).expect("writing the hook");
    }

    /// The name of the PersistentVolume that holds the state.
    pub fn state_volume(&self) -> String {
        let claim = self.path("api/v1", &format!("persistentvolumeclaims/state-{SLURMCTLD}"));
        text(&self.lab().get(&claim)["spec"]["volumeName"])
    }
}
