//! What it costs that `sbatch` is answered only once the job is on disk.

use std::process::{Command, Stdio};

use benchmarks::{Row, Samples, Target};

const IN_ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../guard/in-root");

pub fn submissions(runs: usize) -> Vec<Row> {
    let guard = std::env::var("FLURM_LAB_BIN_DIR").unwrap() + "/slurmctld-guard";
    let mut scenario = Command::new(IN_ROOT);
    scenario.args([&guard, "trixie", "submission-speed", &runs.to_string()]);
    scenario.env("FLURM_GUARD_DISK_DIR", "/var/tmp");
    let output = scenario.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "the submissions could not be timed");
    let lines = String::from_utf8(output.stdout).unwrap();

    let row = |work: &str, queued: u32, clients: u32, target| {
        let times = |side| {
            let prefix = format!("{queued} {clients} {side} ");
            let times = lines.lines().filter_map(|line| line.strip_prefix(&prefix));
            Samples::seconds(times.map(|time| time.parse().unwrap()).collect())
        };
        Row::beside(work, times("guarded"), ("stock slurmctld", times("stock")), target)
    };
    vec![
        row("320 durable jobs from 16 clients", 0, 16, Target::TimesAtMost(1.2)),
        row("the same, 10,000 queued", 10_000, 16, Target::TimesAtMost(2.0)),
        row("100 durable jobs from one client", 0, 1, Target::TimesAtMost(2.0)),
        row("the same, 10,000 queued", 10_000, 1, Target::None),
    ]
}
