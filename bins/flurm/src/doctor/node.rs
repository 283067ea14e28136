//! Looks at an enrolled node.

use std::path::Path;

use flurm_core::config::Config;
use flurm_core::doctor::Finding;
use flurm_core::ports::{Host, PortResult, Systemd};
use flurm_systemd::{Installation, Layout, LocalHost, Manager, Switch};

use crate::agent::host_name;

/// Where the usual builds of Slurm look for it.
const LOCAL_SLURM_CONFS: [&str; 3] =
    ["/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf"];
const INSTALL_AGAIN: &str = "run flurm-agent install again";

pub(super) fn examine(config: &Config, installed: &Installation) -> Vec<Finding> {
    let strays = LOCAL_SLURM_CONFS.into_iter().filter(|path| Path::new(path).exists());
    let stray = |path| {
        let problem = format!("{path} beats the config of the cluster that this node is in");
        Finding::error(
            "local-slurm-conf",
            problem,
            "remove it: a node that moves must be configless",
        )
    };
    let mut findings: Vec<_> = strays.map(stray).collect();
    if Switch::Paused.is_on(&Layout::live()) {
        findings.push(Finding::warning(
            "paused",
            "this node begins no move",
            "run flurm-agent resume",
        ));
    }
    if let Err(error) = units(config, installed, &mut findings) {
        findings.push(Finding::of_port("units", &error));
    }
    findings.dedup();
    findings
}

fn units(config: &Config, installed: &Installation, findings: &mut Vec<Finding>) -> PortResult<()> {
    let agent = crate::agent::agent_path(&Layout::live()).unwrap_or_default();
    let outdated = installed.outdated(&Layout::live(), config, &agent)?;
    if !outdated.is_empty() {
        let paths: Vec<_> = outdated.iter().map(|path| path.to_string_lossy()).collect();
        let problem = format!("these are not as the config asks: {}", paths.join(", "));
        findings.push(Finding::error("units", problem, INSTALL_AGAIN));
    }
    let manager = Manager::connect()?;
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
    let Ok(name) = host_name() else { return Ok(()) };
    findings
        .extend(manager.site_place(config, &name).err().map(|it| Finding::of_port("slurmd", &it)));
    // Outdated units would fail these too, with the same fix.
    for place in config.places().filter(|_| outdated.is_empty()) {
        let target = manager.check_bootable(&config.target(place));
        findings.extend(target.err().map(|it| Finding::of_port("units", &it)));
        let profile = LocalHost::new(config, &name).check_profile(place);
        findings.extend(profile.err().map(|it| Finding::of_port("profile", &it)));
    }
    Ok(())
}
