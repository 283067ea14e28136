//! The longest that a user waits while slurmctld is moved on request.

use std::thread::{scope, sleep};
use std::time::Duration;

use benchmarks::{Row, Samples, Target};
use kubernetes_lab::{Site, Storage, wait_until};
use serde_json::json;

use crate::backup;
use crate::cluster::{Cluster, site_with_backup_after};

/// Slurm's clients give up after this long.
const TARGET: Target = Target::AtMost(10.0);

pub fn longest_wait(runs: usize) -> Vec<Row> {
    let _cluster = Cluster::up();
    let timeout = *backup::FASTEST_TIMEOUT;
    let [guarded, exclusive, theirs] = scope(|threads| {
        let guarded = threads.spawn(|| with_flurm(Storage::Shared, runs));
        let exclusive = threads.spawn(|| with_flurm(Storage::Exclusive, runs));
        let take_over = |_| {
            let site = site_with_backup_after(timeout, Site::named("backup"));
            // Its own request may time out while the primary saves.
            longest_gap(&site, || drop(site.client("scontrol takeover")))
        };
        let theirs = Samples::seconds((0..runs.min(2)).map(take_over).collect());
        [guarded.join().unwrap(), exclusive.join().unwrap(), theirs]
    });
    let name = format!("`scontrol takeover` to {}", backup::name());
    vec![
        Row::beside(
            "switchover, guard on a shared volume",
            guarded,
            (&name, theirs.clone()),
            TARGET,
        ),
        Row::beside("switchover, exclusive disk", exclusive, (&name, theirs), TARGET),
    ]
}

fn with_flurm(storage: Storage, runs: usize) -> Samples {
    let site = Site::named("flurm").own_nodes(2).storage(storage).start();
    if matches!(storage, Storage::Shared) {
        site.add_guard(10);
    }
    site.watch(json!({}));
    let queue = site.fill_queue();
    let run = |_| {
        site.await_healthy();
        site.await_condition("FailoverReady", "Ready");
        let old = site.slurmctld();
        let gap = longest_gap(&site, || {
            site.request_switchover();
            site.await_replacement(&old);
        });
        assert_eq!(site.queue(), queue);
        gap
    };
    Samples::seconds((0..runs).map(run).collect())
}

/// The longest time between two answers, to users of whom one asks every quarter of a second.
fn longest_gap(site: &Site, change: impl FnOnce()) -> f64 {
    site.client("rm -f /tmp/answers /tmp/enough").unwrap();
    let answers = scope(|threads| {
        let users = threads.spawn(|| {
            site.client(
                "until [ -e /tmp/enough ]; do
                    { timeout 25 sinfo && echo $EPOCHREALTIME >>/tmp/answers; } </dev/null &>/dev/null &
                    sleep 0.25
                done
                sort -n /tmp/answers",
            )
        });
        wait_until("users get answers", || site.client("test -s /tmp/answers").is_ok());
        change();
        wait_until("Slurm serves", || site.client("sinfo").is_ok());
        sleep(Duration::from_secs(3));
        site.client("touch /tmp/enough").unwrap();
        users.join().unwrap().unwrap()
    });
    let times: Vec<f64> = answers.lines().map(|line| line.parse().unwrap()).collect();
    times.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max)
}
