//! Tries a fault at every point of a story.

use std::collections::{HashMap, HashSet};
use std::ops::AddAssign;

use flurm_core::Span;

use crate::world::DAWN;
use crate::{Event, Failure, World};

/// Events at one instant, the last of which ends the agent's process.
pub type Crash = &'static [Event];

/// How much was tried.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// The faults, or chains of faults, that were covered.
    pub faults: u64,
    /// The runs that this took. Faults that leave the same world share one.
    pub runs: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.faults += other.faults;
        self.runs += other.runs;
    }
}

impl World {
    fn is_in_focus(&self) -> bool {
        self.now < DAWN + Span::from_secs(self.story.focus.end)
    }

    /// Tries each of `crashes` before and after every port call in the story's focus.
    /// With a `depth` of 2 it does so again at every point of each recovery, and so on.
    ///
    /// A crash leaves nothing but the world, so each is a copy of the world at that point.
    pub fn crash_everywhere(
        self,
        crashes: &'static [Crash],
        depth: usize,
    ) -> Result<Tally, Failure> {
        let focus = self.story.focus.start;
        let start = self.until(focus);
        let mut search = CrashSearch { crashes, ..CrashSearch::default() };
        match search.follow(start.clone(), depth) {
            Ok(faults) => Ok(Tally { faults, runs: search.runs }),
            Err(what) => Err(start.explain(&search.script, what)),
        }
    }

    /// Lets `event` happen at every point in the story's focus at which it could make a
    /// difference: before each call to Slurm, and after each effect.
    pub fn interleave(self, event: Event) -> Result<Tally, Failure> {
        let focus = self.story.focus.start;
        let start = self.until(focus);
        let (mut points, mut effects) = (Vec::new(), None);
        let mut watcher = |world: &World, before_slurm| {
            let changed = effects.replace(world.effects) != Some(world.effects);
            // A timeout waits for the next write, wherever it is armed.
            let matters = changed || (before_slurm && !matches!(event, Event::Timeout(_)));
            points.extend((matters && world.is_in_focus()).then_some(world.points));
        };
        start.clone().run_watched(&[], &mut watcher, &mut |world| !world.is_in_focus());

        let mut known = HashSet::new();
        for &point in &points {
            let (mut world, script) = (start.clone(), [(point, event)]);
            let mut is_known =
                |world: &World| world.points >= point && !known.insert(world.digest());
            world.run_watched(&script, &mut |_, _| {}, &mut is_known);
            if let Some(what) = world.ledger.breach {
                return Err(start.explain(&script, what));
            }
        }
        Ok(Tally { faults: points.len() as u64, runs: points.len() as u64 })
    }
}

#[derive(Default)]
struct CrashSearch {
    crashes: &'static [Crash],
    /// For each world just after a crash, and the crashes left: the chains that go on from it.
    explored: HashMap<(u64, usize), u64>,
    /// The worlds between two checks that are known to end well without another crash.
    ending_well: HashSet<u64>,
    script: Vec<(u32, Event)>,
    runs: u64,
}

impl CrashSearch {
    /// Runs a world to its end, and counts the chains of up to `depth` crashes on the way.
    fn follow(&mut self, mut world: World, depth: usize) -> Result<u64, String> {
        self.runs += 1;
        // Each distinct world, and at how many points in a row it stood.
        let mut stills: Vec<(World, u64)> = Vec::new();
        let mut watcher = |world: &World, _| match stills.last_mut() {
            _ if depth == 0 || !world.is_in_focus() => {}
            Some((last, points)) if last.effects == world.effects => *points += 1,
            _ => stills.push((world.clone(), 1)),
        };
        let mut is_known = |world: &World| {
            (depth == 0 || !world.is_in_focus()) && !self.ending_well.insert(world.digest())
        };
        world.run_watched(&[], &mut watcher, &mut is_known);
        world.ledger.breach.map_or(Ok(()), Err)?;

        let mut chains = 0;
        for (still, points) in stills {
            for crash in self.crashes {
                let mut world = still.clone();
                crash.iter().for_each(|event| world.happen(*event));
                let key = (world.digest(), depth - 1);
                if !self.explored.contains_key(&key) {
                    self.script.extend(crash.iter().map(|event| (world.points, *event)));
                    let further = self.follow(world, depth - 1)?;
                    self.explored.insert(key, further);
                    self.script.truncate(self.script.len() - crash.len());
                }
                chains += points * (1 + self.explored[&key]);
            }
        }
        Ok(chains)
    }
}
