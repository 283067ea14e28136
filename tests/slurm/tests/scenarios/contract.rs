//! Real Slurm, through the real adapter, must pass the checks that the simulated world passes.

use std::thread::sleep;
use std::time::Duration;

use flurm_core::Timestamp;
use flurm_core::config::{Cluster, Config, Source};
use flurm_core::ports::Slurm;
use flurm_slurm::Scontrol;
use flurm_world::Release;
use flurm_world::contract::{self, Bench};
use slurm_lab::Lab;

#[test]
#[ignore = "needs the lab"]
fn real_slurm_does_what_the_simulated_one_does() {
    let lab = Lab::builder().not_enrolled().start();
    lab.host("n1").ok("systemctl disable --now slurmd");
    lab.offline().scontrol("delete nodename=n1");

    let ini = lab.login().read("/opt/flurm/etc/clusters.ini");
    let toml = format!("[cluster.online]\nscontrol = {:?}", lab.scontrol_executable());
    let (ini, toml) = (Source::new("ini", ini.as_bytes()), Source::new("toml", toml.as_bytes()));
    let cluster = Config::parse(ini, Some(toml)).unwrap().find_cluster("online").unwrap().clone();
    let version = lab.online().scontrol("--version");
    let is_this =
        |release: &Release| version.contains(&format!("{release:?}")[1..].replace('_', "."));
    let release = Release::MEASURED.into_iter().find(is_this);
    let release = release.unwrap_or_else(|| panic!("add {version} to the world's releases"));

    contract::check(&Real { lab, slurm: Scontrol::new(), cluster, release });
}

struct Real {
    lab: Lab,
    slurm: Scontrol,
    cluster: Cluster,
    release: Release,
}

impl Bench for Real {
    fn slurm(&self) -> &dyn Slurm {
        &self.slurm
    }

    fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn release(&self) -> Release {
        self.release
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_epoch(slurm_lab::now().try_into().unwrap())
    }

    fn pause(&self) {
        sleep(Duration::from_millis(200));
    }

    fn start_slurmd(&self, feature: &str) -> Timestamp {
        let conf = format!(r#"Feature={feature},flurm State=DRAIN Reason=\"flurm: arriving\""#);
        let options = format!("SLURMD_OPTIONS=\"-Z --conf '{conf}' --conf-server ctlb\"\n");
        let n1 = self.lab.host("n1");
        n1.write("/etc/default/slurmd", &options);
        let since = n1.ok("systemctl reset-failed && systemctl start slurmd && \
             systemctl show --value --timestamp=unix -p ExecMainStartTimestamp slurmd");
        Timestamp::from_epoch(since.trim_start_matches('@').parse().unwrap())
    }

    fn stop_slurmd(&self) {
        self.lab.host("n1").ok("systemctl stop slurmd");
    }

    fn reboot(&self) {
        // Slurm sees a reboot only by a boot time later than the node's last answer. It may date
        // the boot two seconds early, since machine.sh and the kernel each round the uptime up.
        self.stop_slurmd();
        let last_answer = slurm_lab::now();
        slurm_lab::wait_until("time to pass", || slurm_lab::now() > last_answer + 2);
        self.lab.host("n1").reboot();
    }

    fn with_job(&self, during: &dyn Fn()) {
        let job = self.lab.online().occupy("-p xyz");
        during();
        job.release().completes();
    }

    fn restart_controller(&self) {
        self.lab.online().stop_controller();
        self.lab.online().start_controller();
    }
}
