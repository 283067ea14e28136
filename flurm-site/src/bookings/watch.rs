//! Looks at nodes again and again, until they take jobs.

use std::time::{Duration, Instant};

use flurm_core::booking::Desk;
use flurm_core::fleet::{Fleet, Goal, Progress};

use crate::error::{Error, Result};
use crate::standings::Standings;

/// Each look reads every node of every cluster, so a long wait looks less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const PAUSES_PER_ELAPSED: u32 = 20;

/// A wait for nodes. Each item is one look at them, and the next call pauses before it looks.
///
/// It ends when every node is there or stuck, or when the time is up.
pub struct Watch<'a> {
    desk: Desk<'a>,
    goals: &'a [Goal],
    began: Instant,
    timeout: Option<Duration>,
    standings: Standings,
    /// How long to sleep before the next look. `None` once the wait is over.
    pause: Option<Duration>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(desk: Desk<'a>, goals: &'a [Goal], timeout: Option<Duration>) -> Self {
        let pause = (!goals.is_empty()).then_some(Duration::ZERO);
        Self { desk, goals, began: Instant::now(), timeout, standings: Standings::default(), pause }
    }

    /// How the nodes stood at the last look.
    pub fn standings(&self) -> &Standings {
        &self.standings
    }

    /// Waits for whatever time is left. Fails with [`Error::NotReached`] unless all nodes are there.
    pub fn finish(mut self) -> Result {
        self.by_ref().for_each(drop);
        match self.standings.is_reached() {
            true => Ok(()),
            false => Err(Error::NotReached(self.standings.only(|_, it| !it.is_reached()))),
        }
    }

    fn look(&mut self) {
        let known = &mut self.standings.0;
        let is_open = |goal: &&Goal| !known.get(goal.node()).is_some_and(Progress::is_reached);
        let open: Vec<_> = self.goals.iter().filter(is_open).collect();
        let judge = |fleet: Fleet<'_>| -> Vec<_> {
            open.iter().map(|goal| (goal.node().clone(), goal.progress(&fleet))).collect()
        };
        // Only the full reading can tell that a job could start, but it takes more calls.
        let quick = judge(self.desk.quick_fleet());
        let needs_proof = quick.iter().any(|(_, it)| it.is_reached());
        known.extend(if needs_proof { judge(self.desk.fleet()) } else { quick });
    }
}

impl Iterator for Watch<'_> {
    type Item = Standings;

    fn next(&mut self) -> Option<Standings> {
        std::thread::sleep(self.pause?);
        // Clusters are read one after another, so a node must be seen stuck twice in a row.
        let was_settled = !self.standings.0.is_empty() && self.standings.is_settled();
        self.look();

        let elapsed = self.began.elapsed();
        let left = self.timeout.map_or(LONGEST_PAUSE, |it| it.saturating_sub(elapsed));
        let is_stuck = was_settled && self.standings.is_settled();
        let is_over = self.standings.is_reached() || is_stuck || left.is_zero();
        let pause = (elapsed / PAUSES_PER_ELAPSED).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.pause = (!is_over).then_some(pause.min(left));
        Some(self.standings.clone())
    }
}
