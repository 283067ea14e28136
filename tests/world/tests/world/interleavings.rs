//! One thing happens behind the agent's back, at every point where it could matter.

use flurm_world::Event::{self, *};
use flurm_world::Section::{Offline, Online, Spare};
use flurm_world::{Landing, Story, Tally};

/// These may delay the node a little, and change nothing else that was asked of it.
const HARMLESS: [Event; 10] = [
    Extend(100),
    DeleteReturnTrigger,
    RestartSlurmd,
    Amnesia(Offline, u8::MAX, 1),
    Amnesia(Online, u8::MAX, 1),
    Amnesia(Spare, u8::MAX, 1),
    Timeout(Landing::Never),
    Timeout(Landing::After(0)),
    Timeout(Landing::After(1)),
    Timeout(Landing::After(u8::MAX)),
];

/// These may change its route. The promises hold all the same.
const DIVERTING: [Event; 5] = [Cancel, Return, Drain(Offline), Drain(Online), DamageState];

fn survives(story: &Story, harmless: &[Event], diverting: &[Event]) {
    let lenient = Story { strict: false, ..story.clone() };
    for (story, events) in [(story, harmless), (&lenient, diverting)] {
        crate::explore(story, |world| {
            let mut tally = Tally::default();
            for event in events {
                tally += world.clone().interleave(*event)?;
            }
            Ok(tally)
        });
    }
}

fn survives_the_common_events(story: &Story) {
    survives(story, &HARMLESS, &DIVERTING);
}

crate::for_each_story!(survives_the_common_events);

mod soak {
    use super::*;

    fn survives_the_other_events(story: &Story) {
        let harmless = [
            Stall(7),
            DiskFull(30),
            Outage(Offline, 40),
            Outage(Online, 40),
            Amnesia(Offline, 1, 1),
            Amnesia(Online, 1, 1),
        ];
        let diverting = [Keep, KillQuietly, PowerLoss(400), Reserve(Offline), Reserve(Online)];
        survives(story, &harmless, &diverting);
    }

    crate::for_each_story!(
        #[ignore = "long"]
        survives_the_other_events
    );
}
