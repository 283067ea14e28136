//! What takes too long for every change.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use kubernetes_lab::{Operator, Site, StandIn, wait_until};

use super::faults::{Fault, Story, Violation};
use super::fencing::{api_outage, without_the_guard};
use super::install::{Installed, brisk_health, on_shared_volume};

/// Power cuts count twice. The last three need the guard, or a person's force delete.
const FAULTS: [Fault; 10] = [
    Fault::DeadNode,
    Fault::DeadNode,
    Fault::SlowReconfigure,
    Fault::Crash,
    Fault::Hang,
    Fault::DeletedPod,
    Fault::Switchover,
    Fault::Partition,
    Fault::DeadKubelet,
    Fault::FrozenMidSave,
];
const WITHOUT_THE_GUARD: usize = 7;

/// Five clusters share the faults, since each mostly waits. `FLURM_SEED` repeats the draws.
#[test]
#[ignore = "needs the lab"]
fn fifty_random_faults_under_steady_submissions() {
    let seed = std::env::var("FLURM_SEED");
    let seed: u64 = seed.map_or_else(|_| RandomState::new().hash_one(()), |s| s.parse().unwrap());
    say(format!("FLURM_SEED={seed}"));
    let rounds = AtomicU32::new(1);
    let draw = |faults: &[Fault]| {
        let round = rounds.fetch_add(1, Ordering::Relaxed);
        let random = BuildHasherDefault::<DefaultHasher>::default().hash_one((seed, round));
        (round <= 50).then(|| (round, faults[random as usize % faults.len()]))
    };
    let stand_in = |name: &str, stand_in: StandIn| {
        let site = Site::named(name).own_nodes(2).without_slurm().start();
        site.deploy_stand_in(&stand_in);
        site.watch(brisk_health());
        site
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            let site = Installed::new(Site::named("soak").own_nodes(2).without_slurm());
            site.deploy("", on_shared_volume());
            under_submissions(&site, &Story::guarded(&site), || draw(&FAULTS));
        });
        for (name, operator) in [("soperator", Operator::Soperator), ("slinky", Operator::Slinky)] {
            scope.spawn(move || {
                let site = stand_in(&format!("{name}-guarded"), StandIn::new(operator).guarded());
                let story = Story::with_guard(&site, "ctld-0", site.state_volume());
                under_submissions(&site, &story, || draw(&FAULTS));
            });
            scope.spawn(move || {
                let site = stand_in(name, StandIn::new(operator));
                let story =
                    Story::on_exclusive_disk(&site, StandIn::new(operator).state_save_location());
                endure(&site, &story, || draw(&FAULTS[..WITHOUT_THE_GUARD]));
            });
        }
    });
}

fn under_submissions(site: &Site, story: &Story, next_fault: impl Fn() -> Option<(u32, Fault)>) {
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_secs(2)) == Err(RecvTimeoutError::Timeout) {
                story.receipts.submit(site, 2);
            }
        });
        endure(site, story, next_fault);
    });
}

fn endure(site: &Site, story: &Story, next_fault: impl Fn() -> Option<(u32, Fault)>) {
    let name = site.namespace();
    while let Some((round, fault)) = next_fault() {
        let lost = story.tell_durably(fault).map(|lost| lost.len());
        let acknowledged = story.receipts.count();
        say(format!("{round}, {fault:?} in {name}: {lost:?} lost of {acknowledged} so far"));
        lost.unwrap();
    }
    // So that the last verdict is on what the disk holds.
    let lost = story.tell_durably(Fault::Crash).unwrap().len();
    let (acknowledged, named) = (story.receipts.count(), story.reported().len());
    say(format!("{name}: {acknowledged} jobs acknowledged, {lost} lost, {named} named"));
}

/// At once, where `eprintln!` would be held back until the end.
fn say(line: String) {
    io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

#[test]
#[ignore = "needs the lab"]
fn without_the_guard_the_other_faults_break_a_promise_too() {
    assert_eq!(without_the_guard(Fault::DeadKubelet), Err(Violation::TwoWriters));
    assert_eq!(without_the_guard(Fault::FrozenMidSave), Err(Violation::TwoWriters));
    // A save may fall between the last sbatch and the power cut.
    wait_until("a dead node loses jobs silently, or leaves a state that ends slurmctld", || {
        matches!(
            without_the_guard(Fault::DeadNode),
            Err(Violation::LostUnreported(_) | Violation::CrashLoop)
        )
    });
}

/// Longer than the 300 s for which a pod tolerates an unreachable node.
#[test]
#[ignore = "needs the lab"]
fn a_six_minute_api_outage_does_not_interrupt_slurm() {
    api_outage(360);
}
