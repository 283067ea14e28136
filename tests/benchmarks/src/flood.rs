//! A healthy slurmctld that is asked more than it can answer.

use std::fs;
use std::thread::scope;

use benchmarks::{Row, Samples, Target};
use kubernetes_lab::{Site, Storage};
use serde_json::json;

use crate::cluster::{Cluster, FAST_LEASE_SECONDS, Liveness, fast};

const SECONDS: u32 = 600;
const CLIENTS: u32 = 100;
const JOBS: u32 = 2000;
/// The clients share the lab's cores with slurmctld, and could not otherwise outrun it.
const PROCESSOR_LIMIT: &str = "100m";

pub fn restarts(_runs: usize) -> Vec<Row> {
    let _cluster = Cluster::up();
    let sites = scope(|threads| {
        let starts: [fn() -> Site; 3] = [at_the_defaults, under_the_guard, with_the_probe];
        starts.map(|start| threads.spawn(start)).map(|it| it.join().unwrap())
    });
    let [[restarts, waits], [guarded_restarts, _], [their_restarts, their_waits]] =
        scope(|threads| {
            sites.each_ref().map(|site| threads.spawn(|| flood(site))).map(|it| it.join().unwrap())
        });
    let (probe, target) = (Liveness::TUNED.name, Target::AtMost(0.0));
    vec![
        Row::beside("ten minutes of flood", restarts, (probe, their_restarts), target),
        Row::beside("an answered `squeue` meanwhile", waits, (probe, their_waits), Target::None),
        Row::alone("the same flood, under the guard at the fast setting", guarded_restarts, target),
    ]
}

fn at_the_defaults() -> Site {
    let site = prepare(Site::named("flurm").start());
    site.watch(json!({}));
    site
}

fn under_the_guard() -> Site {
    // With a spare node, so that an early takeover could happen.
    let site = Site::named("guarded").own_nodes(2).storage(Storage::Shared).start();
    site.add_guard(FAST_LEASE_SECONDS);
    let site = prepare(site);
    site.watch(fast());
    site
}

fn with_the_probe() -> Site {
    prepare(Liveness::TUNED.site(Site::named("probe")))
}

pub fn prepare(site: Site) -> Site {
    let submit = format!("for _ in {{1..{JOBS}}}; do sbatch --hold --wrap=true; done >/dev/null");
    site.client(&submit).unwrap();
    let container = json!({"name": "slurmctld", "resources": {"limits": {"cpu": PROCESSOR_LIMIT}}});
    site.change_slurmctld(&json!({"containers": [container]}));
    site
}

/// How often slurmctld was started, and how long each answer took.
fn flood(site: &Site) -> [Samples; 2] {
    let starts = site.control_dir().join("starts");
    fs::write(&starts, "").unwrap();
    site.before_each_start("echo >>/control/starts");
    let answers = Samples::seconds(answer_times(site));
    let restarts = fs::read_to_string(starts).unwrap().lines().count();
    [Samples::new("restarts", vec![restarts as f64]), answers]
}

/// Ends a flood before its time.
pub fn stop(site: &Site) {
    site.client("touch /tmp/enough").unwrap();
}

/// Floods slurmctld, and gives the seconds that each answer took.
pub fn answer_times(site: &Site) -> Vec<f64> {
    let microseconds = site.client(&format!(
        "ask() {{
            local began=${{EPOCHREALTIME/.}}
            if squeue &>/dev/null; then echo $((${{EPOCHREALTIME/.}} - began)); fi
        }}
        for _ in {{1..{CLIENTS}}}; do
            while [ $SECONDS -lt {SECONDS} ] && [ ! -e /tmp/enough ]; do ask; done &
        done
        wait"
    ));
    let seconds = |line: &str| line.parse::<f64>().unwrap() / 1e6;
    microseconds.unwrap().lines().map(seconds).collect()
}
