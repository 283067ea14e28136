//! The Slurm cluster of a site, as its users and its faults see it.

use std::fs;

use serde_json::{Value, json};

use crate::api::text;
use crate::{Pod, Site, Storage, wait_for, wait_until};

const SLURMCTLD: &str = "ctld-0";

impl Site {
    pub(crate) fn deploy_slurm(&self, storage: Storage) {
        let (class, mode) = match storage {
            Storage::Exclusive => ("exclusive", "ReadWriteOnce"),
            Storage::Shared => ("shared", "ReadWriteMany"),
        };
        let manifests = include_str!("../manifests/slurm.yaml");
        self.apply(&manifests.replace("$STORAGE_CLASS", class).replace("$ACCESS_MODE", mode));
        wait_until("Slurm's pods are ready", || {
            [SLURMCTLD, "worker"].iter().all(|name| self.pod(name).is_some_and(|pod| pod.ready))
        });
        wait_until("Slurm serves", || self.serves());
        // A new state directory is not synced at once, and a power cut would leave it unusable.
        self.exec_on_node(&self.slurmctld(), "sync -f /state").expect("syncing the state");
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

    /// Leaves one job running and two pending, all saved to disk, and gives the queue.
    pub fn fill_queue(&self) -> Vec<String> {
        let submit = "sbatch --exclusive --output=/dev/null --wrap='sleep 3600' --job-name";
        self.client(&format!("{submit} first; {submit} second; {submit} third")).expect("sbatch");
        wait_until("the first job runs", || self.queue().iter().any(|job| job.contains("RUNNING")));
        // Slurm acknowledges before it saves. A save that holds this later job holds the rest too.
        self.client(&format!("{submit} marker --hold; scancel --name marker")).expect("sbatch");
        wait_until("Slurm has saved the queue", || {
            self.exec(SLURMCTLD, "grep -qa marker /state/slurm/job_state; sync -f /state").is_ok()
        });
        let queue = self.queue();
        assert_eq!(queue.len(), 3, "{queue:?}");
        queue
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
