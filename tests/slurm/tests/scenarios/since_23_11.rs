//! What Slurm 22.05 does not have. The runner leaves this module out there.

use slurm_lab::{Lab, Section};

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
