//! Several faults at once, on sites of every shape. The seeds are fixed, so a failure repeats.

use flurm_core::Span;
use flurm_world::Event::{self, *};
use flurm_world::{Landing, Release, Section, Story};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

fn fault() -> impl Strategy<Value = Event> {
    let section = || select(&[Section::Offline, Section::Online, Section::Online, Section::Spare]);
    let seconds = || select(&[1_u32, 1, 2, 7, 40, 400]);
    let people = select(&[Cancel, Return, Keep, Extend(100), DeleteReturnTrigger, RestartSlurmd]);
    prop_oneof![
        3 => people,
        1 => section().prop_map(Drain),
        1 => section().prop_map(Reserve),
        2 => select(&[Kill, KillQuietly]),
        2 => seconds().prop_map(PowerLoss),
        1 => seconds().prop_map(Stall),
        1 => seconds().prop_map(DiskFull),
        1 => Just(DamageState),
        1 => (section(), seconds()).prop_map(|(section, seconds)| Outage(section, seconds)),
        3 => (section(), 1..8_u8, seconds()).prop_map(|(at, lost, down)| Amnesia(at, lost, down)),
        1 => Just(Timeout(Landing::Never)),
        2 => (0..8_u8).prop_map(|calls| Timeout(Landing::After(calls))),
    ]
}

/// Faults that are close together are the ones that meet.
fn script() -> impl Strategy<Value = Vec<(u32, Event)>> {
    let gap = prop_oneof![1..40_u32, 1..400_u32];
    (0..500_u32, prop::collection::vec((gap, fault()), 1..7)).prop_map(|(mut point, faults)| {
        let place = |(gap, fault)| {
            point += gap;
            (point, fault)
        };
        faults.into_iter().map(place).collect()
    })
}

fn survives_random_faults(story: &Story, cases: u32, seed: u64) {
    let site = (select(&Release::ALL), any::<bool>(), any::<bool>(), select(&[2_u32, 90, 350]));
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&(site, script()), |(site, mut script)| {
        let (release, own_ports, returns_to_service, boot_time) = site;
        let story = Story {
            own_ports: own_ports || story.is_static,
            returns_to_service,
            boot_time: Span::from_secs(boot_time),
            strict: false,
            ..story.clone()
        };
        let world = story.begin(release).until(story.focus.start);
        script.iter_mut().for_each(|(point, _)| *point += world.points());
        world.run(&script).map(drop).map_err(|failure| TestCaseError::fail(format!("{failure:?}")))
    });
    if let Err(TestError::Fail(why, _) | TestError::Abort(why)) = outcome {
        panic!("{why}");
    }
}

fn survives_some(story: &Story) {
    survives_random_faults(story, 300, 1);
}

crate::for_each_story!(survives_some);

mod soak {
    fn survives_many(story: &super::Story) {
        super::survives_random_faults(story, 5000, 2);
    }

    crate::for_each_story!(
        #[ignore = "long"]
        survives_many
    );
}
