//! What a check costs a node that has nothing to do.

use benchmarks::{Row, Samples, Target};
use slurm_lab::Lab;

use crate::timed;

const CHECKS_PER_RUN: u32 = 20;

pub fn check(runs: usize) -> Vec<Row> {
    let lab = Lab::builder().flurm_toml("[agent]\ninterval = '12h'").start();
    let (n1, controller) = (lab.host("n1"), lab.offline().controller().clone());
    n1.wait_idle();
    let checks = format!("for _ in {{1..{CHECKS_PER_RUN}}}; do flurm-agent check; done");
    let each = |unit, measure: &dyn Fn() -> f64| {
        Samples::new(unit, (0..runs).map(|_| measure()).collect())
    };

    let time = each("ms", &|| timed(&n1, &checks) * 1000.0 / f64::from(CHECKS_PER_RUN));
    // The peak of the largest process, be it the agent or an scontrol.
    let peak = "/usr/bin/time -f %M flurm-agent check 2>&1";
    let memory = each("MiB", &|| n1.ok(peak).parse::<f64>().unwrap() / 1024.0);
    let calls = each("RPCs", &|| {
        controller.ok("sdiag --reset");
        n1.ok("flurm-agent check");
        let counts =
            r"sdiag | grep ' REQUEST_\|^\sREQUEST_' | grep -v STATS | grep -oP 'count:\K\d+'";
        controller.ok(counts).lines().map(|count| count.parse::<f64>().unwrap()).sum()
    });
    vec![
        Row::alone("an idle check: time", time, Target::AtMost(25.0)),
        Row::alone("an idle check: memory", memory, Target::AtMost(10.0)),
        Row::alone("an idle check: requests", calls, Target::AtMost(3.0)),
    ]
}
