//! The Kubernetes lab, and the sites in it that do without Flurm.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use kubernetes_lab::{Site, SiteBuilder, Storage, wait_until};
use serde_json::{Value, json};

/// A fresh lab, which goes down when this is dropped.
pub struct Cluster(Child);

impl Cluster {
    pub fn up() -> Self {
        let mut holder = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/hold-cluster"));
        let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = holder.stdout.take().unwrap();
        let cluster = Self(holder);
        let said = BufReader::new(output).lines().next().and_then(Result::ok);
        assert_eq!(said.as_deref(), Some("up"), "the Kubernetes lab did not start");
        cluster
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.0.wait();
    }
}

/// The guard's `--lease-timeout` at the fast setting.
pub const FAST_LEASE_SECONDS: u32 = 2;

/// The setting that docs/kubernetes.md calls fast.
pub fn fast() -> Value {
    json!({
        "pulseInterval": "1s", "retryInterval": "1s", "probeTimeout": "2s",
        "restarts": {"inPlace": true, "hungGracePeriod": "1s"},
        "nodes": {"silenceTimeout": "12s"},
    })
}

/// `scontrol ping` as a liveness probe that acts on its third failure.
#[derive(Clone, Copy)]
pub struct Liveness {
    pub name: &'static str,
    period: u32,
    timeout: u32,
    grace: u32,
}

impl Liveness {
    pub const STOCK: Self =
        Self { name: "a stock liveness probe", period: 10, timeout: 5, grace: 30 };
    pub const TUNED: Self =
        Self { name: "a tuned liveness probe", period: 5, timeout: 3, grace: 1 };

    pub fn site(self, builder: SiteBuilder) -> Site {
        let site = builder.controller_replicas(0).start();
        let probe = json!({
            "periodSeconds": self.period,
            "timeoutSeconds": self.timeout,
            "terminationGracePeriodSeconds": self.grace,
        });
        let container = json!({"name": "slurmctld", "livenessProbe": probe});
        site.change_slurmctld(&json!({"containers": [container]}));
        site
    }
}

/// A primary and a backup slurmctld, at Slurm's defaults.
pub fn site_with_backup(builder: SiteBuilder) -> Site {
    site_with_backup_after(120, builder)
}

/// The same, with this `SlurmctldTimeout`.
pub fn site_with_backup_after(timeout: u32, builder: SiteBuilder) -> Site {
    let site = builder.controller_replicas(0).storage(Storage::Shared).start();
    site.before_each_start(&format!("echo SlurmctldTimeout={timeout} >>/etc/slurm/slurm.conf"));
    site.apply(include_str!("../backup.yaml"));
    // A container learns of the new Service when it starts.
    for pod in [site.slurmctld(), site.pod("worker").unwrap()] {
        site.kill_container(&pod);
    }
    wait_until("both controllers are up", || {
        site.client("timeout 5 scontrol ping").is_ok_and(|said| said.matches("is UP").count() == 2)
    });
    wait_until("the primary has a heartbeat, without which the backup stays out", || {
        site.exec("backup", "test -s /state/slurm/heartbeat").is_ok()
    });
    site
}
