//! The agent dies, or the node loses power, at every point and at every pair of points.

use flurm_world::Event::{Amnesia, DamageState, Kill, Outage, PowerLoss};
use flurm_world::Section::{Offline, Online};
use flurm_world::{Crash, Story};

fn survives_every_pair(story: &Story) {
    crate::explore(story, |world| world.crash_everywhere(&[&[Kill], &[PowerLoss(2)]], 2));
}

#[test]
fn a_crash_may_take_the_state_with_it() {
    for story in Story::ALL {
        crate::explore(&Story { strict: false, ..story }, |world| {
            world.crash_everywhere(&[&[DamageState, Kill], &[DamageState, PowerLoss(2)]], 1)
        });
    }
}

#[test]
fn a_lost_state_does_not_hide_a_parking_that_the_source_has_lost() {
    const CRASHES: &[Crash] = &[
        &[Amnesia(Offline, 2, 1), DamageState, PowerLoss(2)],
        &[Amnesia(Online, 2, 1), DamageState, PowerLoss(2)],
    ];
    for story in [Story::LOAN, Story::RETURN, Story::INSIDE, Story::STATIC] {
        crate::explore(&Story { strict: false, ..story }, |it| it.crash_everywhere(CRASHES, 1));
    }
}

#[test]
fn a_diskless_node_keeps_its_loan_if_it_boots_while_its_home_is_down() {
    crate::explore(&Story::DISKLESS, |world| {
        world.crash_everywhere(&[&[Outage(Offline, 30), PowerLoss(2)]], 1)
    });
}

#[test]
fn a_diskless_node_is_cleaned_after_a_visit_that_the_borrower_has_forgotten() {
    crate::explore(&Story { strict: false, ..Story::DISKLESS }, |world| {
        world.crash_everywhere(&[&[Amnesia(Online, u8::MAX, 400), PowerLoss(2)]], 1)
    });
}

crate::for_each_story!(survives_every_pair);

mod soak {
    use super::*;

    const WITH_CONTROLLERS: &[Crash] = &[
        &[PowerLoss(2)],
        &[Amnesia(Offline, u8::MAX, 1), Kill],
        &[Amnesia(Online, u8::MAX, 1), Kill],
    ];

    fn survives_every_pair_with_controllers(story: &Story) {
        crate::explore(story, |world| world.crash_everywhere(WITH_CONTROLLERS, 2));
    }

    crate::for_each_story!(
        #[ignore = "long"]
        survives_every_pair_with_controllers
    );
}
