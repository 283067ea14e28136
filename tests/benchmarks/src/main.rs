//! Runs each benchmark beside its alternative, in the labs.

#![allow(clippy::unwrap_used, reason = "a benchmark that cannot measure must stop")]

mod backup;
mod cluster;
mod durability;
mod fleet;
mod flood;
mod idle;
mod load;
mod moves;
mod recovery;
mod replay;
mod scale;
mod switchover;

use std::path::PathBuf;

use benchmarks::Row;
use clap::Parser;

/// Takes the number of runs.
type Benchmark = fn(usize) -> Vec<Row>;

const OF_LENDING: &[(&str, Benchmark)] = &[
    ("one-node", moves::one_node),
    ("shared-port", moves::shared_port),
    ("reboots", moves::reboots),
    ("timer", moves::timer_alone),
    ("forty-nodes", moves::forty_nodes),
    ("idle-check", idle::check),
    ("controller-load", load::of_a_thousand_agents),
    ("fleet", fleet::booking_and_status),
    ("idle-pass", fleet::idle_pass),
    ("schedule", fleet::schedule),
    ("replay", replay::three_ways),
    ("on-demand", replay::one_job),
];

const OF_SLURMCTLD: &[(&str, Benchmark)] = &[
    ("hung", recovery::hung),
    ("dead-node", recovery::dead_node),
    ("guarded-failover", recovery::guarded_failover),
    ("switchover", switchover::longest_wait),
    ("flood", flood::restarts),
    ("durability", durability::submissions),
    ("scale", scale::among_many_nodes),
];

/// Measures Flurm beside the alternatives, and prints medians, spread and ratios
#[derive(Parser)]
#[command(name = "tests/bench")]
struct Cli {
    /// The benchmarks to run [default: all]
    #[arg(value_parser = OF_LENDING.iter().chain(OF_SLURMCTLD).map(|it| it.0).collect::<Vec<_>>())]
    names: Vec<String>,
    /// How often each side is measured
    #[arg(long, default_value = "5")]
    runs: std::num::NonZero<usize>,
    /// Print JSON, with every sample
    #[arg(long)]
    json: bool,
    /// Also draw the timed pairs into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Only succeed if any of these needs the health controller or the guard
    #[arg(long, hide = true)]
    needs_kubernetes: bool,
}

fn main() {
    let cli = Cli::parse();
    let is_wanted = |name: &str| cli.names.is_empty() || cli.names.iter().any(|it| it == name);
    if cli.needs_kubernetes {
        std::process::exit((!OF_SLURMCTLD.iter().any(|(name, _)| is_wanted(name))).into());
    }
    let mut rows = Vec::new();
    for (name, benchmark) in OF_LENDING.iter().chain(OF_SLURMCTLD) {
        if is_wanted(name) {
            eprintln!("==> {name}");
            let measured = benchmark(cli.runs.get());
            // A later benchmark that fails must not take these figures with it.
            eprint!("{}", benchmarks::table(&measured));
            rows.extend(measured);
        }
    }
    match cli.json {
        true => println!("{}", serde_json::to_string_pretty(&rows).unwrap()),
        false => print!("{}", benchmarks::table(&rows)),
    }
    if let Some(path) = cli.plot {
        std::fs::write(path, benchmarks::plot(&rows)).unwrap();
    }
}

/// How many seconds a script takes on a host, without the cost of getting there.
fn timed(host: &slurm_lab::Host, script: &str) -> f64 {
    host.write(
        "/run/timed",
        &format!(
            "set -e\nbegan=$EPOCHREALTIME\n{{\n{script}\n}} >/dev/null\necho $began $EPOCHREALTIME"
        ),
    );
    let times = host.ok("bash /run/timed");
    let (began, ended) = times.split_once(' ').unwrap();
    ended.parse::<f64>().unwrap() - began.parse::<f64>().unwrap()
}
