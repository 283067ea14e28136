//! The agent dies, or the node loses power, at every point and at every pair of points.

use flurm_world::Story;

fn survives_every_pair(story: &Story) {
    crate::explore(story, |world| world.crash_everywhere(2));
}

crate::for_each_story!(survives_every_pair);

mod soak {
    fn survives_every_triple(story: &super::Story) {
        crate::explore(story, |world| world.crash_everywhere(3));
    }

    crate::for_each_story!(
        #[ignore = "long"]
        survives_every_triple
    );
}
