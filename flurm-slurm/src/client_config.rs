//! The slurm.conf that points a client at one cluster.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use flurm_core::Span;
use flurm_core::config::Cluster;
use rustix::fs::{MemfdFlags, memfd_create};

/// The file lives in memory, so that a full disk cannot keep a node from going home.
pub(crate) struct ClientConfig(File);

impl ClientConfig {
    pub(crate) fn create(cluster: &Cluster, message_timeout: Span, more: &str) -> io::Result<Self> {
        let mut file = File::from(memfd_create("slurm.conf", MemfdFlags::CLOEXEC)?);
        file.write_all((text(cluster, message_timeout) + more).as_bytes())?;
        Ok(Self(file))
    }

    pub(crate) fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }
}

fn text(cluster: &Cluster, message_timeout: Span) -> String {
    let mut lines = vec![
        format!("ClusterName={}", cluster.slurm_name),
        format!("SlurmUser={}", cluster.access.slurm_user.as_deref().unwrap_or("slurm")),
        format!("MessageTimeout={}", message_timeout.secs()),
        // scontrol shows a node's port only if it is not this one.
        "SlurmdPort=1".into(),
    ];
    for (index, server) in cluster.servers.iter().enumerate() {
        lines.push(match server.is_ipv6() {
            true => format!("SlurmctldHost=controller{index}({})", server.host),
            false => format!("SlurmctldHost={}", server.host),
        });
    }
    lines.extend(
        cluster
            .servers
            .iter()
            .find_map(|server| server.port)
            .map(|port| format!("SlurmctldPort={port}")),
    );
    if cluster.servers.iter().any(|server| server.is_ipv6()) {
        lines.push("CommunicationParameters=EnableIPv6".into());
    }
    lines.extend(
        cluster.munge_socket().map(|socket| format!("AuthInfo=\"socket={}\"", socket.display())),
    );
    if cluster.access.sack_key().is_some() {
        lines.extend(["AuthType=auth/slurm".into(), "CredType=cred/slurm".into()]);
    }
    if let Some(ca) = &cluster.access.tls_ca {
        lines.push("TLSType=tls/s2n".into());
        lines.push(format!("TLSParameters=ca_cert_file={}", ca.display()));
    }
    lines.join("\n") + "\n"
}
