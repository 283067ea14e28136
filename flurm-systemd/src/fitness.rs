//! Whether a host could move, which can be asked before it is enrolled. Nothing is changed.

use std::path::Path;

use flurm_core::config::Config;
use flurm_core::doctor::Finding;

use crate::{Layout, Manager, files, profile, slurmd};

/// Where the usual builds of Slurm look for it.
const LOCAL_SLURM_CONFS: [&str; 3] =
    ["/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf"];

/// What `flurm-agent install` refuses a node for. An image has no `manager`.
pub fn obstacles(layout: &Layout, manager: Option<&Manager>, config: &Config) -> Vec<Finding> {
    let strays = LOCAL_SLURM_CONFS.into_iter().filter(|it| is_stray(layout, config, it.as_ref()));
    let stray = |path| {
        let problem = format!("{path} beats the config of the cluster that this node is in");
        let fix = "remove it: a node that moves must be configless";
        Finding::error("local-slurm-conf", problem, fix)
    };
    let unmovable = manager.and_then(|manager| slurmd::check_movable(&manager.bus, config).err());
    strays.map(stray).chain(unmovable.map(|it| Finding::of_port("slurmd", &it))).collect()
}

/// The profiles that could not be applied here, whether or not Flurm's units are installed.
pub fn unfit_profiles(layout: &Layout, config: &Config) -> Vec<Finding> {
    let errors = config.places().filter_map(|place| profile::check_parts(layout, place).err());
    let mut findings: Vec<_> = errors.map(|error| Finding::of_port("profile", &error)).collect();
    findings.dedup();
    findings
}

/// A link to what slurmd has fetched follows the node, and so does a file that every profile sets.
fn is_stray(layout: &Layout, config: &Config, path: &Path) -> bool {
    let real = layout.path(path);
    let is_fetched = real.read_link().is_ok_and(|target| {
        target.ends_with("run/slurm/conf/slurm.conf") || target.ends_with("conf-cache/slurm.conf")
    });
    let is_replaced = config.places().all(|it| it.profile.files.iter().any(|it| it.path == path));
    files::exists(&real) && !is_fetched && !is_replaced
}
