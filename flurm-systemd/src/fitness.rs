//! Whether a host could move, which can be asked before it is enrolled. Nothing is changed.

use std::path::PathBuf;

use flurm_core::config::Config;
use flurm_core::doctor::Finding;

use crate::{Layout, Manager, profile, slurm_conf, slurmd};

/// What `flurm-agent install` refuses a node for. An image has no `manager`, so less is known of it.
pub fn obstacles(layout: &Layout, manager: Option<&Manager>, config: &Config) -> Vec<Finding> {
    let is_static = match manager.map(|it| slurmd::check_movable(&it.bus, config)) {
        Some(Ok(options)) => options.is_static(),
        Some(Err(error)) => return vec![Finding::of_port("slurmd", &error)],
        None if slurmd::options_in_image(layout).is_some_and(|it| !it.is_static()) => false,
        None => return Vec::new(),
    };
    let judge = |path: PathBuf| match is_static {
        true => Some(Finding::of_port(
            "local-slurm-conf",
            &slurm_conf::require_local(layout, &path).err()?,
        )),
        false => {
            let problem =
                format!("{} beats the config of the cluster that this node is in", path.display());
            let fix = "remove it: a dynamic node that moves must be configless";
            Some(Finding::error("local-slurm-conf", problem, fix))
        }
    };
    slurm_conf::present(layout, config).into_iter().filter_map(judge).collect()
}

/// The profiles that could not be applied here, whether or not Flurm's units are installed.
pub fn unfit_profiles(layout: &Layout, config: &Config) -> Vec<Finding> {
    let errors = config.places().filter_map(|place| profile::check_parts(layout, place).err());
    let mut findings: Vec<_> = errors.map(|error| Finding::of_port("profile", &error)).collect();
    findings.dedup();
    findings
}
