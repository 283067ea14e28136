//! The real agent against the simulated world. The `soak` tests run with `tests/run --long`.

#![allow(
    clippy::panic,
    clippy::unwrap_used,
    reason = "the steps that tests share are test code too"
)]

mod contract;
mod crashes;
mod interleavings;
mod random;
mod stories;

use flurm_world::{Failure, Release, Story, Tally, World};

/// Makes one test for each story, which hands it to the function `$check`.
macro_rules! for_each_story {
    ($(#[$attribute:meta])* $check:path) => {
        $crate::for_each_story! {
            [$(#[$attribute])*] $check:
            loan LOAN, going_back RETURN, plain_loan PLAIN, permanent PERMANENT,
            inside_one_cluster INSIDE, lent_on LENT_ON, live_switch LIVE, new_terms NEW_TERMS,
            retreat RETREAT, forced_return FORCED, return_without_borrower OWN_PORTS,
            rebuilt_state REBUILT, drained DRAINED, slot_and_requeue POLICIES,
            visit_port VISIT_PORT, static_loan STATIC, static_return STATIC_RETURN,
            diskless_loan DISKLESS, diskless_return DISKLESS_RETURN,
            diskless_lent_on DISKLESS_LENT_ON, diskless_inside DISKLESS_INSIDE,
            diskless_retreat DISKLESS_RETREAT, diskless_drained DISKLESS_DRAINED,
            diskless_policies DISKLESS_POLICIES, static_diskless STATIC_DISKLESS
        }
    };
    ([$(#[$attribute:meta])*] $check:path: $name:ident $story:ident $(, $($rest:tt)*)?) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            $check(&flurm_world::Story::$story);
        }
        $crate::for_each_story! { [$(#[$attribute])*] $check: $($($rest)*)? }
    };
    ([$(#[$attribute:meta])*] $check:path:) => {};
}
use for_each_story;

/// Explores a story on both releases, and prints how much that was.
fn explore(story: &Story, search: impl Fn(World) -> Result<Tally, Failure>) {
    let mut tally = Tally::default();
    for release in Release::ALL {
        tally += search(story.begin(release)).unwrap();
    }
    println!("{}: {} faults in {} runs", story.name, tally.faults, tally.runs);
    assert!(tally.runs > 20, "the story's focus has missed its move");
}
