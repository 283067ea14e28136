//! Looks at the config files, and at the keys and programs that they name.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use flurm_core::config::{Cluster, Config};
use flurm_core::doctor::{Finding, Severity};
use flurm_systemd::trust;

use crate::config_files::{CLUSTERS_INI, FLURM_TOML};
use crate::requester::is_root;

const READABLE_BY_ALL: u32 = 0o004;

/// The config files and clients that root refuses, because others can change them.
pub(super) fn untrusted(config: &Config, dir: &Path) -> Vec<Finding> {
    let files = [CLUSTERS_INI, FLURM_TOML].map(|name| trust::check(&dir.join(name), &[]));
    let checks = files.into_iter().chain(config.clusters().iter().map(trust::require_clients));
    let finding = |error| {
        let mut finding = Finding::of_port("config", &error);
        // Anybody may try out a config of their own.
        finding.severity = if is_root() { Severity::Error } else { Severity::Warning };
        finding
    };
    checks.filter_map(Result::err).map(finding).collect()
}

pub(super) fn keys(cluster: &Cluster) -> Vec<Finding> {
    let (id, access) = (&cluster.id, &cluster.access);
    let mut findings = Vec::new();
    for key in access.munge_key.as_deref().into_iter().chain(access.sack_key()) {
        let path = key.display();
        match key.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => findings.push(Finding::error(
                "auth",
                format!("the key of {id}, {path}, does not exist"),
                "copy it from that cluster's controller",
            )),
            Ok(status) if status.mode() & READABLE_BY_ALL != 0 => findings.push(Finding::error(
                "auth",
                format!("everybody can read the key of {id}"),
                format!("chmod 600 {path}"),
            )),
            _ => {}
        }
    }
    if let Some(socket) = cluster.munge_socket().filter(|socket| !socket.exists()) {
        let fix = match access.munge_socket {
            Some(_) => "start it",
            None => "run flurm-agent install, with --login on a host that only books",
        };
        findings.push(Finding::error(
            "auth",
            format!("no munged for {id} listens on {}", socket.display()),
            fix,
        ));
    }
    findings
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use flurm_core::config::Source;

    use super::*;

    #[test]
    fn a_key_must_exist_and_be_private() {
        let dir = tempfile::tempdir().unwrap();
        let key = dir.path().join("a.key");
        let ini = b"[a]\ncluster=a\nserver=a\nfeatures=x\n[b]\ncluster=b\nserver=b\nfeatures=y\n";
        let toml = format!("[cluster.a]\nslurm_key = '{}'", key.display());
        let toml = Source::new("flurm.toml", toml.as_bytes());
        let config = Config::parse(Source::new("clusters.ini", ini), Some(toml)).unwrap();
        let found = || format!("{:?}", keys(&config.clusters()[0]));

        assert!(found().contains("does not exist"), "{}", found());
        fs::write(&key, "secret").unwrap();
        fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap();
        assert!(found().contains("everybody can read"), "{}", found());
        fs::set_permissions(&key, Permissions::from_mode(0o600)).unwrap();
        assert_eq!(found(), "[]");
    }
}
