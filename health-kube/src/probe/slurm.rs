//! `scontrol ping` and `sinfo`, run side by side in the container.

use std::pin::pin;
use std::time::Duration;

use health_core::lease::{GUARD_BINARY, GUARD_RUN_DIR};
use health_core::{Obstacle, Outcome, Probe, ProbeReport, SlurmConfig};
use tokio::io::AsyncBufReadExt;
use tokio::time::{Instant, timeout, timeout_at};

use super::check::{Check, ExecPermit};
use super::vitals;
use crate::scripts;
use crate::shell::{Script, Shell};

const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// Slurm complains about a longer MessageTimeout.
const MAX_MESSAGE_SECONDS: u64 = 100;
const START_DEADLINE: Duration = Duration::from_secs(30);

/// `permit` is held until the commands run.
pub(super) async fn ask(shell: Shell, config: SlurmConfig, check: Check, permit: ExecPermit) {
    let seconds = check.late_timeout.as_secs().max(1);
    let private_config = config.for_loopback(seconds.min(MAX_MESSAGE_SECONDS));
    let arguments = [
        seconds.to_string(),
        private_config,
        format!("{:04X}", config.port),
        GUARD_RUN_DIR.to_owned(),
        if check.asks_guard { GUARD_BINARY } else { "" }.to_owned(),
    ];
    let mut starting = pin!(timeout(START_DEADLINE, start(&shell, arguments)));
    let started = match timeout(start_patience(check.timeout), &mut starting).await {
        Ok(started) => started,
        Err(_) => {
            let obstacle = Obstacle::CannotProbe("the kubelet does not start them".into());
            check.report(ProbeReport::Obstructed(obstacle));
            starting.await
        }
    };
    drop(permit);
    match started {
        Ok(Ok((script, lines))) => {
            check.report(ProbeReport::Vitals(vitals::parse(&lines)));
            let guard = lines.iter().find_map(|line| line.strip_prefix("guard "));
            if let Some(report) = guard.and_then(|report| serde_json::from_str(report).ok()) {
                check.report(ProbeReport::Guard(Some(report)));
            }
            collect(script, &check).await;
        }
        Ok(Err(obstacle)) => check.report(ProbeReport::Obstructed(obstacle)),
        Err(_) => {}
    }
}

/// A kubelet that has not started the commands by then is reported. A dead node keeps the results
/// of its last check until that happens, so it must come before the deadline.
fn start_patience(probe_timeout: Duration) -> Duration {
    probe_timeout.saturating_mul(3).min(START_DEADLINE / 3)
}

/// Returns once the commands run, so that a slow API server or kubelet is not held against Slurm.
/// Also gives the lines that came before.
async fn start(shell: &Shell, arguments: [String; 5]) -> Result<(Script, Vec<String>), Obstacle> {
    let mut script = shell.start(scripts::PROBE, &arguments, MAX_OUTPUT_BYTES).await?;
    let mut lines = Vec::new();
    loop {
        let line = script.line().await;
        match line.trim_end().split_once(' ') {
            None if line == "started\n" => return Ok((script, lines)),
            None if line.is_empty() => {
                script.finish().await?;
                return Err(Obstacle::CannotProbe("no output".into()));
            }
            Some(("missing", program)) => return Err(Obstacle::MissingProgram(program.to_owned())),
            Some(("unwritable", place)) => {
                return Err(Obstacle::CannotProbe(format!("cannot write {place}")));
            }
            _ => lines.push(line),
        }
    }
}

async fn collect(mut script: Script, check: &Check) {
    let report = |probe, outcome| check.report(ProbeReport::Result(probe, outcome));
    let started = Instant::now();
    let mut lines = (&mut script.output).lines();
    let mut pending = vec![Probe::Ping, Probe::Sinfo];
    let unanswered = loop {
        match timeout_at(started + check.timeout, lines.next_line()).await {
            Ok(Ok(Some(line))) => {
                let Some((probe, outcome)) = parse(&line) else { continue };
                pending.retain(|&other| other != probe);
                report(probe, outcome);
            }
            Ok(_) => break Outcome::Unknown,
            Err(_) => break Outcome::Fail,
        }
    };
    pending.into_iter().for_each(|probe| report(probe, unanswered));

    let deadline = started + check.late_timeout;
    while let Ok(Ok(Some(line))) = timeout_at(deadline, lines.next_line()).await {
        if let Some((probe, Outcome::Pass)) = parse(&line) {
            report(probe, Outcome::Pass);
        }
    }
}

fn parse(line: &str) -> Option<(Probe, Outcome)> {
    let (name, exit_code) = line.split_once(' ')?;
    let probe = match name {
        "ping" => Probe::Ping,
        "sinfo" => Probe::Sinfo,
        _ => return None,
    };
    let outcome = match exit_code {
        "0" => Outcome::Pass,
        "1" => Outcome::Fail,
        // The command was killed, or never ran: that says nothing about slurmctld.
        _ => Outcome::Unknown,
    };
    Some((probe, outcome))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_kubelet_is_reported_at_any_probe_timeout() {
        let patience = |seconds| start_patience(Duration::from_secs(seconds)).as_secs();
        assert_eq!([2, 3, 15, u64::MAX].map(patience), [6, 9, 10, 10]);
    }
}
