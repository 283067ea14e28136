//! The lab itself, without Flurm. If these fail, the other scenarios say nothing about the product.

use std::fs;
use std::process::Command;

use slurm_lab::{Lab, Section};

#[test]
#[ignore = "needs the lab"]
fn a_node_runs_jobs_and_survives_a_reboot_and_a_power_loss() {
    let lab = Lab::builder()
        .not_enrolled()
        .gres("widget", 2)
        .slurmd_conf("RealMemory=500")
        .slurm_conf(Section::Offline, "ReturnToService=2")
        .file("n1", "/etc/lab/note", "it's kept")
        .start();
    let (n1, offline) = (lab.host("n1"), lab.offline());
    assert_eq!(offline.node("n1").field("RealMemory"), "500");
    assert_eq!(lab.online().find_node("n1"), None);
    assert_eq!(n1.user("alice").ok("id -Gn"), "alice bl1");
    assert_eq!(n1.ok("ip route show default"), "");

    let job = offline.occupy("--gres=widget:2");
    assert_eq!(job.state(), "RUNNING");
    job.release().completes();

    let first_boot = n1.boot_id();
    n1.reboot();
    let second_boot = n1.boot_id();
    n1.power_off();
    n1.fails("true");
    n1.power_on();

    assert!(first_boot != second_boot && second_boot != n1.boot_id());
    assert_eq!(n1.read("/etc/lab/note"), "it's kept");
    assert_eq!(offline.submit("", "hostname").completes(), "n1");

    offline.reserve("x Nodes=n9", "nodes=n1 starttime=now+3600 duration=60");
    offline.stop_controller();
    offline.start_controller();
    offline.kill_controller();
    offline.start_controller();
    let reservation = offline.only_reservation();
    assert_eq!((reservation.name.as_str(), reservation.nodes.as_str()), ("x Nodes=n9", "n1"));

    let shared = lab.shared_directory();
    drop(lab);
    assert!(!shared.exists());
}

#[test]
#[ignore = "needs the lab"]
fn a_cluster_with_its_own_munge_key_answers_only_to_that_key() {
    let lab = Lab::builder().nodes(0).third_cluster().own_munge_keys().start();
    let show_config = |auth_info: &str| {
        let conf = lab.shared_directory().join("client.conf");
        let text = format!("ClusterName=x\nSlurmctldHost=ctlc\nSlurmUser=slurm\n{auth_info}\n");
        fs::write(&conf, text).unwrap();
        let mut scontrol = Command::new(lab.scontrol_executable());
        scontrol.env_clear().env("SLURM_CONF", conf).args(["show", "config"]).output().unwrap()
    };

    assert!(!show_config("").status.success());

    let answer = show_config("AuthInfo=socket=/run/munge-spare/socket");
    assert!(String::from_utf8_lossy(&answer.stdout).contains("cluster-c"), "{answer:?}");
}
