//! `flurm-agent doctor`

mod clusters;
mod files;
mod node;

use std::path::PathBuf;

use anstyle::AnsiColor;
use flurm_core::config::Config;
use flurm_core::doctor::{Finding, Severity};
use flurm_core::fleet::Fleet;
use flurm_core::ports::PortResult;
use flurm_slurm::Scontrol;
use flurm_systemd::{Installation, Layout};
use serde_json::json;

use crate::clock::SystemClock;
use crate::config_files::{CLUSTERS_INI, ConfigDir, ConfigFiles, DEFAULT_DIR, FLURM_TOML};
use crate::exit::{Failure, Outcome, say, say_json};
use crate::requester::is_root;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Check only the config files, and print them as they are understood
    #[arg(long)]
    offline: bool,
    /// Print the findings as JSON
    #[arg(long, conflicts_with = "offline")]
    json: bool,
}

pub(crate) fn run(config_dir: &ConfigDir, arguments: &Args) -> Outcome {
    let installed = Installation::read(&Layout::live());
    let installed_dir = || Some(installed.as_ref().ok()?.as_ref()?.config_dir().to_owned());
    let dir: PathBuf = config_dir.chosen().or_else(installed_dir).unwrap_or(DEFAULT_DIR.into());
    let config = ConfigFiles::read(&dir)?.parse()?;
    if arguments.offline {
        return describe(&config);
    }

    let mut findings = files::untrusted(&config, &dir);
    // The other checks run programs that the config names.
    if findings.is_empty() || !is_root() {
        findings.extend(examine(&config, installed));
    }
    findings.sort_by_key(|finding| finding.severity);
    let printed =
        if arguments.json { say_json(&json!({ "findings": findings })) } else { print(&findings) };
    match findings.iter().filter(|finding| finding.severity == Severity::Error).count() {
        0 => printed,
        count => Err(Failure::failed(format!("{count} of the findings will make moves fail"))),
    }
}

fn examine(config: &Config, installed: PortResult<Option<Installation>>) -> Vec<Finding> {
    let mut findings: Vec<_> = config.clusters().iter().flat_map(files::keys).collect();
    let fleet = Fleet::observe(config, &Scontrol::new(), &SystemClock, is_root());
    findings.extend(clusters::examine(config, &fleet));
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

fn describe(config: &Config) -> Outcome {
    let (ini, toml) = config.describe();
    say(format_args!("# {CLUSTERS_INI}\n{ini}\n# {FLURM_TOML}\n{}", toml.trim_end()))
}

fn print(findings: &[Finding]) -> Outcome {
    if findings.is_empty() {
        return say("No problems found");
    }
    findings.iter().try_for_each(|Finding { severity, check, problem, fix, .. }| {
        let (word, colour) = match severity {
            Severity::Error => ("error", AnsiColor::Red),
            Severity::Warning => ("warning", AnsiColor::Yellow),
        };
        let style = colour.on_default().bold();
        say(format_args!("{style}{word}{style:#} [{check}] {problem}\n  fix: {fix}"))
    })
}
