//! Clusters that speak TLS, which takes a Slurm that Debian does not have.

use slurm_lab::Lab;

use crate::steps::{lend, runs_a_job, take_back};

pub const TOML: &str = "[cluster.offline]\ntls_ca = '/etc/slurm/ctla-ca.pem'\n\
    [cluster.online]\ntls_ca = '/etc/slurm/ctlb-ca.pem'\n";

#[test]
#[ignore = "needs the lab"]
fn clusters_with_their_own_certificate_authorities_exchange_a_node() {
    let lab = Lab::builder().tls().flurm_toml(TOML).start();
    let (offline, online) = (lab.offline(), lab.online());
    offline.scontrol("update nodename=n1 comment='rack 12' certtoken='the lab lets this node in'");
    let doctor = "mkdir /root/etc && cp /opt/flurm/etc/clusters.ini /root/etc &&
        flurm-agent doctor --config-dir /root/etc";
    let without_ca = lab.login().fails(doctor);
    assert!(without_ca.stdout.contains("tls_ca"), "{without_ca}");

    for _ in 0..2 {
        lend(&lab, "n1");
        runs_a_job(&online, "xyz", "n1");
        take_back(&lab, "n1");
        runs_a_job(&offline, "main", "n1");
        let record = offline.node("n1");
        assert_eq!((record.field("Comment"), record.field("TLSCertTokenSet")), ("rack 12", "Yes"));
    }
}
