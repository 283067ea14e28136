//! Runs that take too long for every change: the parts `soak` and `site-soak` of `tests/slurm/run`.

mod faults;
mod outages;
mod repairs;
mod run;

use slurm_lab::{Lab, LabBuilder, Section};

use self::run::{Flavour, Soak};

const MOVES: usize = 200;

#[test]
#[ignore = "needs the lab"]
fn two_hundred_moves_under_random_faults_and_steady_load_harm_nothing() {
    let builder = Lab::builder().nodes(10).slurm_conf(Section::Offline, "ReturnToService=2");
    let builder = ["n1", "n2", "n3"].into_iter().fold(builder, LabBuilder::static_node);
    let builder = ["n3", "n4", "n5"].into_iter().fold(builder, LabBuilder::diskless_node);
    Soak::start(builder, Flavour::Plain).run(MOVES);
}

#[test]
#[ignore = "needs the lab"]
fn site_nodes_that_sleep_reboot_and_are_repaired_make_two_hundred_harmless_moves() {
    let builder = Lab::builder().nodes(8).slurm_conf(Section::Offline, "ReturnToService=2");
    Soak::start(builder.site().power_saving(20), Flavour::Site).run(MOVES);
}
