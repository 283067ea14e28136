//! Slurm's own backup controller, as fast as it can be set without taking over from a busy primary.

use std::sync::LazyLock;
use std::thread::{scope, sleep};
use std::time::Duration;

use kubernetes_lab::Site;

use crate::cluster::site_with_backup_after;
use crate::flood;

/// The values of `SlurmctldTimeout` that are tried, up to Slurm's default.
const TIMEOUTS: [u32; 6] = [5, 10, 20, 30, 60, 120];

/// Needs a lab when it is first used. `FLURM_BACKUP_TIMEOUT` gives the result of an earlier search.
pub static FASTEST_TIMEOUT: LazyLock<u32> = LazyLock::new(|| {
    let given = std::env::var("FLURM_BACKUP_TIMEOUT").ok().map(|text| text.parse().unwrap());
    given.or_else(|| TIMEOUTS.into_iter().find(|&timeout| survives_the_flood(timeout))).unwrap()
});

pub fn name() -> String {
    format!("Slurm's backup controller, SlurmctldTimeout={}", *FASTEST_TIMEOUT)
}

fn survives_the_flood(timeout: u32) -> bool {
    let site = flood::prepare(site_with_backup_after(timeout, Site::named("backup")));
    // The primary has just been restarted, and the backup may have stood in for it.
    let takeovers = || site.kubectl(&["logs", "backup"]).unwrap().matches("taking over").count();
    let before = takeovers();
    scope(|threads| {
        let flood = threads.spawn(|| flood::answer_times(&site));
        while !flood.is_finished() && takeovers() == before {
            sleep(Duration::from_secs(10));
        }
        flood::stop(&site);
    });
    let survives = takeovers() == before;
    eprintln!("SlurmctldTimeout={timeout} survives the flood: {survives}");
    survives
}
