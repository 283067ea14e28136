//! What a release has left on a node must mean the same to every later one. Never edit a file in
//! `golden/`: add one for the next version.

use std::fs;
use std::path::Path;

use flurm_systemd::{Installation, Layout, write_atomically};

const INSTALLATION: &str = include_str!("golden/installation-v1.json");
const REPLACED_FILES: &str = include_str!("golden/replaced-files-v1.json");

#[test]
fn a_node_with_records_of_version_1_is_given_back_as_it_was() {
    let root = tempfile::tempdir().unwrap();
    let layout = Layout::under(root.path());
    let ours = [
        "/etc/.motd.flurm-original",
        "/etc/site/beam.conf",
        "/etc/systemd/system/flurm-check.timer",
        "/etc/systemd/system/slurmd.service.d/zz-flurm.conf",
    ];
    let write = |path, text: &str| write_atomically(&layout.path(path), text.as_bytes()).unwrap();
    ours.iter().for_each(|path| write(*path, "the site's"));
    write("/etc/motd", "lent");
    write("/var/lib/flurm/installation.json", INSTALLATION);
    // The ledger names directories as this process sees them.
    let site = format!("{:?}", layout.path("/etc/site"));
    write("/var/lib/flurm/replaced-files.json", &REPLACED_FILES.replace("\"/etc/site\"", &site));

    let installed = Installation::read(&layout).unwrap().unwrap();
    assert!(installed.is_node() && installed.config_dir() == Path::new("/opt/flurm/etc"));
    installed.uninstall(&layout, None).unwrap();

    assert_eq!(fs::read_to_string(layout.path("/etc/motd")).unwrap(), "the site's");
    let default = fs::read_link(layout.path("/etc/systemd/system/default.target")).unwrap();
    assert_eq!(default, Path::new("/lib/systemd/system/graphical.target"));
    for path in ours.iter().chain(&["/etc/site", "/etc/systemd/system/slurmd.service.d"]) {
        assert!(!layout.path(path).exists(), "{path}");
    }
}
