//! Looks at the config files, and at the keys and programs that they name.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use flurm_core::config::{Cluster, Config};
use flurm_core::doctor::Finding;

use crate::config_files::{CLUSTERS_INI, FLURM_TOML};

const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;
const READABLE_BY_ALL: u32 = 0o004;

pub(super) fn examine(config: &Config, dir: &Path) -> Vec<Finding> {
    let programs = config.clusters().iter().filter_map(|cluster| cluster.access.scontrol.clone());
    let trusted = [CLUSTERS_INI, FLURM_TOML].map(|name| dir.join(name)).into_iter().chain(programs);
    let real: Vec<_> = trusted.filter_map(|path| path.canonicalize().ok()).collect();
    let paths: BTreeSet<_> = real.iter().flat_map(|path| path.ancestors()).collect();
    let mut findings: Vec<_> = paths.into_iter().filter_map(ownership).collect();
    findings.extend(config.clusters().iter().flat_map(keys));
    findings
}

fn ownership(path: &Path) -> Option<Finding> {
    let status = path.metadata().ok()?;
    let is_open = status.mode() & WRITABLE_BY_OTHERS != 0
        && !(status.is_dir() && status.mode() & STICKY != 0);
    (is_open || status.uid() != 0).then(|| {
        let path = path.display();
        Finding::warning(
            "config",
            format!("others than root can change {path}, and with it what root runs"),
            format!("chown root {path} && chmod go-w {path}"),
        )
    })
}

fn keys(cluster: &Cluster) -> Vec<Finding> {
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
