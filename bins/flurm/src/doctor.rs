//! `flurm-agent doctor`

use anstyle::AnsiColor;
use flurm_site::ConfigDir;
use flurm_site::doctor::{self, Finding, Severity};
use serde_json::json;

use crate::exit::{Failure, Outcome, say, say_json};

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
    if arguments.offline {
        let (ini, toml) = doctor::read_config(config_dir)?.describe();
        return say(format_args!("# clusters.ini\n{ini}\n# flurm.toml\n{}", toml.trim_end()));
    }
    let findings = doctor::examine(config_dir)?;
    let printed =
        if arguments.json { say_json(&json!({ "findings": findings })) } else { print(&findings) };
    match findings.iter().filter(|finding| finding.severity == Severity::Error).count() {
        0 => printed,
        count => Err(Failure::failed(format!("{count} of the findings will make moves fail"))),
    }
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
