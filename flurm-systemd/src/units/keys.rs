//! A daemon for each cluster's key, so that one host can talk to all of them.

use std::path::Path;

use flurm_core::config::Cluster;

use super::{Generated, fill, program_word};

pub(super) fn daemon(cluster: &Cluster) -> Vec<Generated> {
    munged(cluster).or_else(|| sackd(cluster)).unwrap_or_default()
}

fn munged(cluster: &Cluster) -> Option<Vec<Generated>> {
    let access = &cluster.access;
    let key = access.munge_key.as_ref().filter(|_| access.munge_socket.is_none())?;
    let template = include_str!("../../units/flurm-munge.service");
    service("munge", template, cluster, &cluster.munge_socket()?, key)
}

fn sackd(cluster: &Cluster) -> Option<Vec<Generated>> {
    let conf = format!("/etc/systemd/flurm-sack/{}.conf", cluster.id);
    let settings = format!(
        "ClusterName={}\nSlurmctldHost=localhost\nAuthType=auth/slurm\nCredType=cred/slurm\n",
        cluster.slurm_name
    );
    let kind = if cluster.access.slurm_jwks.is_some() { "JWKS" } else { "KEY" };
    let template = include_str!("../../units/flurm-sack.service");
    let template = fill(template, &[("CONF", conf.clone()), ("KIND", kind.into())]);
    let key = cluster.access.sack_key()?;
    let mut files = service("sack", &template, cluster, &cluster.sack_socket()?, key)?;
    files.insert(0, Generated::text(conf, &settings));
    Some(files)
}

fn service(
    kind: &str,
    template: &str,
    cluster: &Cluster,
    socket: &Path,
    key: &Path,
) -> Option<Vec<Generated>> {
    let values = [
        ("CLUSTER", cluster.id.to_string()),
        ("DIR", socket.parent()?.display().to_string()),
        ("KEY", program_word(key).replace('$', "$$")),
    ];
    let name = format!("flurm-{kind}-{}.service", cluster.id);
    let unit = Generated::unit(&name, &fill(template, &values));
    Some(vec![unit, Generated::enabling(&name, "multi-user.target")])
}
