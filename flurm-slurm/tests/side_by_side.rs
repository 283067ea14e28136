//! One slow answer does not hold up the other questions.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use flurm_core::Timestamp;
use flurm_core::config::{Config, Source};
use flurm_core::fleet::Fleet;
use flurm_core::ports::Clock;
use flurm_slurm::Scontrol;

/// The first cluster lists its nodes only after the other questions. The second cluster fails.
const SCONTROL: &str = r#"#!/bin/sh
if grep -q cluster-b "$SLURM_CONF"; then touch "$0.other"; exit 1; fi
case "$*" in
*nodes)
    until [ -e "$0.other" ] && [ -e "$0.partitions" ]; do sleep 0.01; done
    echo "NodeName=n1 AvailableFeatures=flurm,main State=IDLE AllocTRES=" ;;
*reservations) echo "No reservations in the system" ;;
*config) echo "ClusterName = cluster-a" ;;
*partitions) touch "$0.partitions" ;;
esac
"#;

struct Stopped;

impl Clock for Stopped {
    fn now(&self) -> Timestamp {
        Timestamp::from_epoch(0)
    }

    fn sleep(&self, _: Duration) {}
}

#[test]
fn clusters_are_asked_at_once_and_each_keeps_its_own_answer() {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let scontrol = directory.path().join("scontrol");
    fs::write(&scontrol, SCONTROL).unwrap();
    fs::set_permissions(&scontrol, Permissions::from_mode(0o755)).unwrap();
    let ini = b"[a]\ncluster=cluster-a\nserver=ctla\nfeatures=main\n\
                [b]\ncluster=cluster-b\nserver=ctlb\nfeatures=xyz\n";
    let toml =
        format!("[cluster.a]\nscontrol = {scontrol:?}\n[cluster.b]\nscontrol = {scontrol:?}");
    let toml = Source::new("toml", toml.as_bytes());
    let config = Config::parse(Source::new("ini", ini), Some(toml)).unwrap();

    let fleet = Fleet::observe(&config, &Scontrol::new(), &Stopped, true);

    assert_eq!(Vec::from_iter(fleet.nodes().map(|it| it.name.as_str())), ["n1"]);
    assert_eq!(Vec::from_iter(fleet.gaps().iter().map(|it| it.cluster().as_str())), ["b"]);
}
