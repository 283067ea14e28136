//! Looks at a compute node, enrolled or not.

use std::path::Path;

use flurm_core::config::Config;
use flurm_core::doctor::Finding;
use flurm_core::fleet::Fleet;
use flurm_core::ports::{Host, PortResult, Systemd};
use flurm_systemd::{Installation, Layout, LocalHost, Manager, Switch, fitness};

use crate::node::agent_path;

const SLURMD_ENABLED: &str = "/etc/systemd/system/multi-user.target.wants/slurmd.service";
const INSTALL_AGAIN: &str = "run flurm-agent install again";

/// Whether this host runs slurmd, or is meant to. A login host often has the package too.
pub(super) fn is_compute_node(fleet: &Fleet<'_>) -> bool {
    let runs_slurmd = || Manager::connect()?.is_active("slurmd.service");
    Path::new(SLURMD_ENABLED).is_symlink()
        || Manager::node_name(fleet.config()).is_ok_and(|name| fleet.has_record(&name))
        || runs_slurmd().unwrap_or(false)
}

pub(super) fn examine(config: &Config, installed: Option<&Installation>) -> Vec<Finding> {
    let (layout, manager) = (Layout::live(), Manager::connect());
    let mut findings = fitness::obstacles(&layout, manager.as_ref().ok(), config);
    if Switch::Paused.is_on(&layout) {
        findings.push(Finding::warning(
            "paused",
            "this node begins no move",
            "run flurm-agent resume",
        ));
    }
    if installed.is_none() {
        let problem = "this node is not enrolled, so it cannot be booked";
        findings.push(Finding::warning(
            "enrolled",
            problem,
            "run flurm-agent install --home FEATURE",
        ));
        findings.extend(fitness::unfit_profiles(&layout, config));
    }
    let examined = manager.and_then(|manager| {
        installed.map_or(Ok(()), |installed| units(config, installed, &manager, &mut findings))
    });
    findings.extend(examined.err().map(|error| Finding::of_port("units", &error)));
    findings.dedup();
    findings
}

fn units(
    config: &Config,
    installed: &Installation,
    manager: &Manager,
    findings: &mut Vec<Finding>,
) -> PortResult<()> {
    let agent = agent_path::find(&Layout::live()).unwrap_or_default();
    let outdated = installed.outdated(&Layout::live(), config, &agent)?;
    if !outdated.is_empty() {
        let paths: Vec<_> = outdated.iter().map(|path| path.to_string_lossy()).collect();
        let problem = format!("these are not as the config asks: {}", paths.join(", "));
        findings.push(Finding::error("units", problem, INSTALL_AGAIN));
    }
    if manager.next_check()?.is_none() {
        let problem = "flurm-check.timer is stopped, so a loan might not end";
        findings.push(Finding::error("units", problem, "systemctl start flurm-check.timer"));
    }
    let port = config.agent().wake_port;
    if port != 0 && !manager.is_active("flurm-wake.socket")? {
        findings.push(Finding::warning(
            "wake-port",
            format!(
                "flurm-wake.socket does not listen on UDP port {port}, so moves wait for the timer"
            ),
            "systemctl start flurm-wake.socket; if the port is taken, set another wake_port",
        ));
    }
    let Ok(name) = Manager::node_name(config) else { return Ok(()) };
    // Outdated units would fail these too, with the same fix.
    for place in config.places().filter(|_| outdated.is_empty()) {
        let target = manager.check_bootable(&config.target(place));
        findings.extend(target.err().map(|it| Finding::of_port("units", &it)));
        let profile = LocalHost::new(config, &name).check_profile(place);
        findings.extend(profile.err().map(|it| Finding::of_port("profile", &it)));
    }
    Ok(())
}
