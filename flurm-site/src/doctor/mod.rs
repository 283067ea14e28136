//! Finds what would make a move fail, as `flurm-agent doctor` does.

mod clusters;
mod files;
mod node;

use flurm_core::config::Config;
pub use flurm_core::doctor::{Finding, Severity};
use flurm_core::ports::PortResult;
use flurm_systemd::{Installation, Layout};

use crate::config_dir::ConfigDir;
use crate::config_files::ConfigFiles;
use crate::error::Result;
use crate::requester::is_root;
use crate::site::Site;

/// Checks the config, the clusters and this host, and changes nothing. Errors come first.
///
/// It fails only if the config cannot be read.
pub fn examine(config_dir: &ConfigDir) -> Result<Vec<Finding>> {
    let installed = Installation::read(&Layout::live());
    let dir = config_dir.resolve(installed.iter().flatten().next().map(Installation::config_dir));
    let site = Site::new(ConfigFiles::load_untrusted(dir)?.0);
    let mut findings = files::untrusted(&site.config, dir);
    // The other checks run programs that the config names, which root must not do for others.
    if findings.is_empty() || !is_root() {
        findings.extend(examine_site(&site, installed));
    }
    findings.sort_by_key(|finding| finding.severity);
    Ok(findings)
}

/// Reads the config files whoever may have written them, and asks nobody.
///
/// [`Config::describe`] shows how they are understood.
pub fn read_config(config_dir: &ConfigDir) -> Result<Config> {
    let installed = Installation::read(&Layout::live()).ok().flatten();
    let dir = config_dir.resolve(installed.as_ref().map(Installation::config_dir));
    Ok(ConfigFiles::load_untrusted(dir)?.0)
}

fn examine_site(site: &Site, installed: PortResult<Option<Installation>>) -> Vec<Finding> {
    let (config, fleet) = (&site.config, site.observe());
    let mut findings: Vec<_> = config.clusters().iter().flat_map(files::keys).collect();
    findings.extend(clusters::examine(site, &fleet));
    match installed {
        Ok(Some(installed)) if installed.is_node() => {
            findings.extend(node::examine(config, Some(&installed)));
        }
        Ok(None) if node::is_compute_node(&fleet) => findings.extend(node::examine(config, None)),
        Ok(_) => {}
        Err(error) => findings.push(Finding::of_port("units", &error)),
    }
    findings
}
