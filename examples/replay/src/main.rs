//! Replays a fault history through `health-core`, and prints what the controller would have done.
//!
//! Each argument is a stretch of time: `ok:SECONDS`, `hung:SECONDS` or `stalled:SECONDS`.
//!
//! ```text
//! replay ok:60 hung:8 ok:60 hung:120
//! ```

use std::env;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use health_core::{
    Action, Container, History, Journal, Node, NodeRef, Now, Observation, Outcome, Pod, PodRef,
    Probe, ProbeReport, Remediation, Situation, SlurmConfig, Spec, Target, decide,
};

const PROBE_SECONDS: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Health {
    Ok,
    /// The process is stopped.
    Hung,
    /// It waits for its state disk, and so answers only what takes no lock.
    Stalled,
}

impl Health {
    fn outcome(self, probe: Probe) -> Outcome {
        match (self, probe) {
            (Self::Hung, _) | (Self::Stalled, Probe::Sinfo) => Outcome::Fail,
            _ => Outcome::Pass,
        }
    }
}

fn main() -> ExitCode {
    let stretches: Option<Vec<_>> = env::args().skip(1).map(|text| stretch(&text)).collect();
    let Some(stretches) = stretches.filter(|all| !all.is_empty()) else {
        eprintln!("usage: replay {{ok|hung|stalled}}:SECONDS...");
        return ExitCode::from(2);
    };
    replay(&stretches);
    ExitCode::SUCCESS
}

fn stretch(text: &str) -> Option<(Health, u32)> {
    let (health, seconds) = text.split_once(':')?;
    let health = match health {
        "ok" => Health::Ok,
        "hung" => Health::Hung,
        "stalled" => Health::Stalled,
        _ => return None,
    };
    Some((health, seconds.parse().ok()?))
}

/// Observes, decides and executes, once for each second.
fn replay(stretches: &[(Health, u32)]) {
    let mut spec = Spec::default();
    spec.remediation = Remediation::Pod;
    let (mut history, mut journal) = (History::default(), Journal::default());
    let (start, mut second, mut restarts) = (Instant::now(), 0_u64, 0);

    for &(mut health, length) in stretches {
        println!("{second:>5} s  slurmctld is {health:?}");
        for _ in 0..length {
            let elapsed = Duration::from_secs(second);
            let now =
                Now { instant: start + elapsed, wall: (SystemTime::UNIX_EPOCH + elapsed).into() };
            let observation = observe(second, restarts);
            history.observe(&observation, now.instant);
            if second.is_multiple_of(PROBE_SECONDS) {
                history.record(ProbeReport::Configured(SlurmConfig::default()), now);
                for probe in [Probe::Ping, Probe::Sinfo, Probe::Tcp] {
                    history.record(ProbeReport::Result(probe, health.outcome(probe)), now);
                }
            }

            let decision = decide(&Situation {
                spec: &spec,
                journal: &journal,
                observation: &observation,
                history: &history,
                now,
            });
            if let Some(action) = decision.action() {
                println!("{second:>5} s    {}", action.note().message);
                match action {
                    Action::WriteJournal(written, _) => journal = written.clone(),
                    Action::DeletePod { .. } => (restarts, health) = (restarts + 1, Health::Ok),
                    // The others are for a failed node, and this one never fails.
                    _ => {}
                }
            }
            second += 1;
        }
    }
    println!("restarts: {restarts}");
}

/// One pod, which is a new one after each restart, on a node that keeps renewing its Lease.
fn observe(second: u64, restarts: u32) -> Observation {
    let node = Node {
        id: NodeRef { name: "worker".into(), uid: "worker".into() },
        ready: true,
        lease: Some((second / 10).to_string()),
        ..Node::default()
    };
    let pod = Pod {
        id: PodRef { name: "slurmctld-0".into(), uid: format!("pod-{restarts}") },
        stateful_set: Some("slurmctld".into()),
        node: Some(node.id.name.clone()),
        container: Container::Running(format!("container-{restarts}")),
        ready: true,
        ..Pod::default()
    };
    Observation { target: Target::Found(pod), nodes: vec![node], ..Observation::default() }
}
