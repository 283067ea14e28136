//! One workload of three groups, on nine nodes that are shared out in three ways.
//!
//! A second stands for a minute. Each group runs its jobs on whole nodes.

use std::fs;

use benchmarks::{Row, Samples, Target};
use serde_json::Value;
use slurm_lab::{Lab, now, wait_until};

const FEATURES: [&str; 3] = ["beamline1", "beamline2", "xyz"];
const NODES: usize = 9;
const SEED: u64 = 1;
/// Each shift is one group's beamtime, early in which it submits a burst of jobs.
const SHIFTS: usize = 5;
const SHIFT_SECONDS: u64 = 130;
/// Besides, any group submits a single job now and then.
const STRAY_JOBS: usize = 10;
const AFTER_SECONDS: u64 = 5;
const PASS_SECONDS: u64 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    /// Three nodes each.
    Fixed,
    /// One node each, and six for whoever has the shift.
    Bookings,
    /// All nine rest in the other cluster.
    OnDemand,
}

struct Submission {
    at: u64,
    feature: &'static str,
    seconds: u64,
}

struct Outcome {
    waits: Vec<f64>,
    idle_node_hours: f64,
    moves: usize,
}

fn workload() -> Vec<Submission> {
    let (mut random, mut jobs) = (fastrand::Rng::with_seed(SEED), Vec::new());
    for shift in 0..SHIFTS {
        let (at, feature) = (shift as u64 * SHIFT_SECONDS + random.u64(5..25), FEATURES[shift % 3]);
        jobs.extend((0..random.usize(12..=24)).map(|_| Submission {
            at,
            feature,
            seconds: random.u64(20..=40),
        }));
    }
    for _ in 0..STRAY_JOBS {
        let (at, feature) =
            (random.u64(0..SHIFTS as u64 * SHIFT_SECONDS), FEATURES[random.usize(..3)]);
        jobs.push(Submission { at, feature, seconds: random.u64(20..=40) });
    }
    jobs.sort_by_key(|job| job.at);
    jobs
}

fn site(sharing: Sharing, nodes: usize) -> Lab {
    let mut toml = format!("[agent]\nvisit_port = 6819\n[balance]\ninterval = '{PASS_SECONDS}s'\n");
    for feature in FEATURES.iter().filter(|_| sharing == Sharing::OnDemand) {
        let terms = format!("after = '{AFTER_SECONDS}s', idle = '15s'");
        toml += &format!("[policy.{feature}]\nmax_nodes = {NODES}\non_demand = {{ {terms} }}\n");
    }
    toml += "[policy.online]\nlead_time = '10s'\n[policy.offline]\nlead_time = '10s'\n";
    let lab = Lab::builder().nodes(nodes).flurm_toml(&toml).start();
    lab.login().ok("flurm-agent install --login --balance && flurm-reserve balance");
    lab
}

pub fn three_ways(_: usize) -> Vec<Row> {
    let labs = [Sharing::Fixed, Sharing::Bookings, Sharing::OnDemand].map(|it| (it, prepared(it)));
    let start = now() + 20;
    let [fixed, booked, drawn] = std::thread::scope(|scope| {
        let runs =
            labs.each_ref().map(|(sharing, lab)| scope.spawn(move || replay(lab, *sharing, start)));
        runs.map(|run| run.join().unwrap())
    });
    let mut rows = Vec::new();
    for (name, outcome, target) in
        [("on demand", &drawn, Target::TimesAtMost(0.5)), ("bookings alone", &booked, Target::None)]
    {
        let mut row = |what, unit, of: fn(&Outcome) -> f64, target| {
            let [ours, theirs] = [outcome, &fixed].map(|it| Samples::new(unit, vec![of(it)]));
            rows.push(Row::beside(
                format!("{name}: {what}"),
                ours,
                ("a fixed split", theirs),
                target,
            ));
        };
        row("mean wait", "s", |it| it.waits.iter().sum::<f64>() / it.waits.len() as f64, target);
        row("longest wait", "s", |it| it.waits.iter().copied().fold(0.0, f64::max), Target::None);
        row("idle time at the groups", "node-hours", |it| it.idle_node_hours, Target::None);
        row("moves", "moves", |it| it.moves as f64, Target::None);
    }
    rows
}

fn prepared(sharing: Sharing) -> Lab {
    let lab = site(sharing, NODES);
    let each = match sharing {
        Sharing::Fixed => 3,
        Sharing::Bookings => 1,
        Sharing::OnDemand => return lab,
    };
    for feature in FEATURES {
        lab.login().ok(&format!("flurm-reserve -p {feature} -n {each} -d 1 --wait"));
    }
    lab.login().ok("flurm-reserve balance");
    lab
}

fn replay(lab: &Lab, sharing: Sharing, start: u64) -> Outcome {
    let (login, jobs) = (lab.login(), workload());
    for shift in (0..SHIFTS).filter(|_| sharing == Sharing::Bookings) {
        let (feature, from) = (FEATURES[shift % 3], start + shift as u64 * SHIFT_SECONDS);
        login.ok(&format!("flurm-reserve -p {feature} -n 6 --start uts{from} -d {SHIFT_SECONDS}s"));
    }
    let moves = || login.ok("cat /var/lib/flurm/events.jsonl").lines().map(moves_in).sum::<usize>();
    let moves_before = moves();
    let submit = |job: &Submission| {
        let Submission { at, feature, seconds } = job;
        format!(
            "while [ $(date +%s) -lt {} ]; do sleep 0.2; done
            sbatch -Q -p {feature} -t 1 --exclusive -o /dev/null \\
                --wrap=\"echo $(date +%s.%N) \\$(date +%s.%N) >>/shared/starts; sleep {seconds}\"\n",
            start + at
        )
    };
    let controller = lab.online().controller().clone();
    controller.write("/run/workload", &jobs.iter().map(submit).collect::<String>());
    controller.ok("touch /shared/starts; systemd-run -q sh /run/workload");
    let starts = || fs::read_to_string(lab.shared_directory().join("starts")).unwrap();
    for count in 1..=jobs.len() {
        wait_until("the next job", || starts().lines().count() >= count);
    }
    controller.wait_ok("test -z \"$(squeue -h)\"");

    let usage: Value =
        serde_json::from_str(&login.ok(&format!("flurm-reserve usage --json --start uts{start}")))
            .unwrap();
    let lent: f64 = usage["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["node_hours"].as_f64().unwrap())
        .sum();
    let used = jobs.iter().map(|job| job.seconds).sum::<u64>() as f64 / 3600.0;
    Outcome {
        waits: starts().lines().map(wait_in).collect(),
        idle_node_hours: lent - used,
        moves: moves() - moves_before,
    }
}

/// A line has when a job was submitted, and when it began.
fn wait_in(line: &str) -> f64 {
    let (submitted, began) = line.split_once(' ').unwrap();
    began.parse::<f64>().unwrap() - submitted.parse::<f64>().unwrap()
}

fn moves_in(entry: &str) -> usize {
    let event = &serde_json::from_str::<Value>(entry).unwrap()["noted"];
    let is_a_move = event["event"] == "arrived" || event["event"] == "returned";
    event["nodes"].as_array().filter(|_| is_a_move).map_or(0, Vec::len)
}

/// A job that draws a node, beside one for which a person books a node as it is submitted.
pub fn one_job(runs: usize) -> Vec<Row> {
    let lab = site(Sharing::OnDemand, 1);
    let (login, online, starts) =
        (lab.login(), lab.online(), lab.shared_directory().join("starts"));
    let wait = |then: &str| {
        login.ok("install -m 666 /dev/null /shared/starts");
        let job = "sbatch -Q -p xyz -t 1 -o /dev/null --wrap=\"echo $(date +%s.%N) \\$(date +%s.%N) >/shared/starts\"";
        online.controller().ok(job);
        login.ok(then);
        wait_until("the job", || fs::read_to_string(&starts).unwrap().ends_with('\n'));
        login.ok("flurm-reserve return -w n1 --wait");
        online.wait_gone("n1");
        lab.host("n1").wait_idle();
        wait_in(fs::read_to_string(&starts).unwrap().trim())
    };
    let pair = |_| {
        (
            wait("true") - AFTER_SECONDS as f64,
            wait("flurm-reserve -p xyz -n 1 -d 1") + PASS_SECONDS as f64,
        )
    };
    let (drawn, booked) = (0..2 * runs).map(pair).unzip();
    let booked = ("one move, and the time between two passes", Samples::seconds(booked));
    vec![Row::beside(
        "a job's wait beyond `after`",
        Samples::seconds(drawn),
        booked,
        Target::TimesAtMost(1.0),
    )]
}
