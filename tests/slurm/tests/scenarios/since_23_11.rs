//! What Slurm 22.05 does not have. The runner leaves this module out there.

use slurm_lab::{Host, Lab, Section};

use crate::steps::{lend, runs_a_job, take_back};

#[test]
#[ignore = "needs the lab"]
fn a_munge_cluster_lends_a_node_to_one_with_auth_slurm() {
    let key = "/opt/flurm/etc/online.key";
    let lab = Lab::builder()
        .flurm_toml(&format!("[cluster.online]\nslurm_key = '{key}'"))
        .file_everywhere(key, "the lab's auth/slurm key for the cluster called online")
        .slurm_conf(Section::Online, "AuthType=auth/slurm\nCredType=cred/slurm")
        .on_disk("ctlb", &format!("install -o slurm -m 600 {key} /etc/slurm/slurm.key"))
        .on_disk("n1", &format!("chmod 600 {key}"))
        .start();
    lab.login().ok("flurm-agent install --login");

    lend(&lab, "n1");
    runs_a_job(&lab.online(), "xyz", "n1");

    take_back(&lab, "n1");
    runs_a_job(&lab.offline(), "main", "n1");
    lab.host("n1").fails("test -e /etc/slurm/slurm.key");
}

/// It holds "the lab's key set for the cluster called online".
const KEY_SET: &str = r#"{"keys": [{"alg": "HS256", "kty": "oct", "kid": "lab", "use": "default",
    "k": "dGhlIGxhYidzIGtleSBzZXQgZm9yIHRoZSBjbHVzdGVyIGNhbGxlZCBvbmxpbmU="}]}"#;

#[test]
#[ignore = "needs the lab"]
fn a_key_set_stays_in_its_cluster() {
    let keys = "/opt/flurm/etc/online.jwks";
    let toml = format!(
        "[cluster.offline]\nmunge_key = '/etc/munge/offline.key'\n[cluster.online]\nslurm_jwks = '{keys}'"
    );
    let lab = Lab::builder()
        .own_munge_keys()
        .flurm_toml(&toml)
        .file_everywhere(keys, KEY_SET)
        .slurm_conf(Section::Online, "AuthType=auth/slurm\nCredType=cred/slurm")
        .on_disk("ctlb", &format!("install -o slurm -m 600 {keys} /etc/slurm/slurm.jwks"))
        .start();
    let n1 = lab.host("n1");
    lab.login().ok("flurm-agent install --login");
    // A key set that is merely there has slurmd greet any controller with it.
    n1.ok("install -m 600 /dev/null /etc/slurm/slurm.jwks");

    lend(&lab, "n1");
    runs_a_job(&lab.online(), "xyz", "n1");

    take_back(&lab, "n1");
    runs_a_job(&lab.offline(), "main", "n1");
    n1.fails("test -e /etc/slurm/slurm.jwks");
}

#[test]
#[ignore = "needs the lab"]
fn a_visit_on_its_own_port_outlasts_a_soft_reboot_and_ends_without_the_borrower() {
    let toml = "[cluster.online]\nslurmd_conf = 'Port=6819'\n\
        [profile.online]\nverify = [['/bin/sh', '-c', 'systemctl show -p SoftRebootsCount >/root/verified']]";
    let lab = Lab::builder().flurm_toml(toml).start();
    let (n1, offline, online) = (lab.host("n1"), lab.offline(), lab.online());
    lend(&lab, "n1");

    let kernel_boot = n1.boot_id();
    n1.run("systemctl soft-reboot");
    n1.wait_ok("grep SoftRebootsCount=1 /root/verified");
    online.wait_open("n1");
    // A container loses /shared in a soft reboot, so this job writes no file.
    assert_eq!(online.controller().ok("srun -p xyz -t 1 -D /tmp hostname"), "n1");
    assert_eq!(n1.boot_id(), kernel_boot);

    n1.ok("flurm-agent pause");
    let back = online.only_reservation().name;
    online.scontrol(&format!("update reservationname={back} starttime=now"));
    n1.check();
    online.stop_controller();
    n1.ok("flurm-agent resume");
    offline.wait_open("n1");
    runs_a_job(&offline, "main", "n1");
}

#[test]
#[ignore = "needs the lab"]
fn a_move_takes_the_visit_port_and_the_reboot_that_its_profile_names() {
    let toml = "[agent]\nvisit_port = 6819\n\
        [profile.online]\nreboot = 'soft-reboot'\n[profile.offline]\nreboot = 'kexec'";
    let lab = Lab::builder().nodes(2).diskless_node("n2").flurm_toml(toml).start();
    let (login, offline, online) = (lab.login(), lab.offline(), lab.online());
    let kernel_boots = || Vec::from_iter(lab.nodes().iter().map(Host::boot_id));
    let before = kernel_boots();

    login.ok("flurm-reserve -p xyz -w 'n[1-2]' -d 2h --wait");
    assert_eq!(kernel_boots(), before);
    // A container loses /shared in a soft reboot, so this job writes no file.
    assert_eq!(online.controller().ok("srun -p xyz -N 2 -t 1 -D /tmp hostname | sort"), "n1\nn2");
    for node in lab.nodes() {
        assert_eq!(online.node(node.name()).field("Port"), "6819");
        assert_eq!(node.ok("systemctl show --value -p SoftRebootsCount"), "1");
        node.ok("flurm-agent pause");
    }

    login.ok("flurm-reserve return -p xyz");
    lab.nodes().iter().for_each(Host::check);
    online.stop_controller();
    for node in lab.nodes() {
        node.ok("flurm-agent resume");
    }
    for node in lab.nodes() {
        offline.wait_open(node.name());
        runs_a_job(&offline, "main", node.name());
    }
    // A container cannot kexec.
    lab.host("n1").ok("journalctl -t flurm-agent | grep 'kexec.*rebooting in full instead'");
}
