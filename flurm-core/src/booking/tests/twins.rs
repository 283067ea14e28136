//! Two commands that change the same bookings at once, as from two login hosts.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::schedule::{row, schedules};
use super::*;
use crate::booking::desk::ATTEMPTS;
use crate::config::Cluster;
use crate::ports::{Clock, PortError, PortResult, Slurm};
use crate::slurm::{Change, Job, Partition, Settings};
use crate::{NodeName, Timestamp};

impl Site {
    /// Commits what `plan` made before `rival` ran.
    fn overtaken(
        &self,
        plan: impl FnOnce(&mut Draft<'_>) -> BookingResult<()>,
        rival: impl FnOnce(),
    ) -> Result<Plan, String> {
        self.at_desk(|desk| {
            let mut draft = desk.draft();
            plan(&mut draft)?;
            rival();
            desk.commit(draft)
        })
    }

    fn applies_second(&self, rows: &[Request]) -> Result<Plan, String> {
        self.overtaken(
            |draft| draft.make_match(rows, &Prune::Nothing).map(drop),
            || drop(self.apply_rows(rows, Prune::Nothing).unwrap()),
        )
    }
}

#[test]
fn the_slower_does_not_bring_the_old_booking_back() {
    let (site, later) = (Site::new(""), [row("a", "2", 200, 300)]);
    site.book(&row("a", "2", 60, 120)).unwrap();
    assert_refused(site.applies_second(&later), "another command was changing the same loans");
    site.applies(&later, "", &["a n[1-2] 200..300"]);
}

#[test]
fn the_slower_does_not_lengthen_a_loan_again() {
    let mut site = Site::new("");
    site.book(&row("a", "n1", 0, 120)).unwrap();
    site.let_nodes_move();
    let rows = [row("a", "n1", 0, 60), row("b", "n1", 90, 120)];
    assert_refused(site.applies_second(&rows), "another command was changing the same loans");
    site.applies(&rows, "", &["a n1 0..60", "b n1 90..120"]);
}

#[test]
fn a_failed_extension_keeps_the_only_return_trigger_that_a_rival_has_left() {
    let site = Site::new("").with_loan("n1", -1).with_loan("n2", -1);
    let old = site.reservations_now()[1][0].name.clone();
    let failed = site.overtaken(
        |draft| draft.amend(&of_nodes("n[1-2]"), Amendment::ExtendBy(HOUR)).map(drop),
        || {
            site.contents.borrow_mut()[1].1.retain(|it| it.name != old);
            site.fault.set(Some((LAST_WRITE, Fault::Refuses)));
        },
    );
    assert_refused(failed, "run the command again");
    let returns = &site.reservations_now()[1];
    assert!(returns.iter().any(|it| it.nodes[0].as_str() == "n1"), "{returns:?}");
}

/// An extension of two loans that are due makes two return triggers, and deletes the two old ones.
const LAST_WRITE: usize = 3;

/// One site, which two commands call in a given order.
struct Race {
    state: Mutex<RaceState>,
    has_moved: Condvar,
}

struct RaceState {
    site: Site,
    /// Who makes each next call. When this runs out, the first runs to its end.
    turns: VecDeque<usize>,
    finished: Vec<usize>,
    /// How often each has started again.
    retries: [u32; 2],
}

struct Runner<'a>(&'a Race, usize);

impl Runner<'_> {
    fn in_turn<T>(&self, act: impl FnOnce(&mut RaceState) -> T) -> T {
        let Self(race, me) = *self;
        let must_wait =
            |it: &mut RaceState| it.finished.is_empty() && *it.turns.front().unwrap_or(&0) != me;
        let mut state = race.has_moved.wait_while(race.state.lock().unwrap(), must_wait).unwrap();
        state.turns.pop_front();
        race.has_moved.notify_all();
        act(&mut state)
    }

    fn read<T>(&self, read: impl FnOnce(&Site) -> T) -> T {
        read(&self.0.state.lock().unwrap().site)
    }

    fn apply_rows(&self, rows: &[Request]) -> Result<(), String> {
        let (config, requester) = self.read(|it| (it.config.clone(), it.requester.clone()));
        let plan = |draft: &mut Draft<'_>| match draft.make_match(rows, &Prune::All)? {
            Ok(_) => Ok(()),
            Err(mut faults) => Err(faults.remove(0).1),
        };
        let zone = Zone::utc();
        let desk = Desk::new(&config, &zone, self, self, &requester);
        desk.commit_afresh(Retry::FromAnyState, plan).map(drop).map_err(|it| it.to_string())
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.in_turn(|state| state.finished.push(self.1));
    }
}

impl Clock for Runner<'_> {
    fn now(&self) -> Timestamp {
        self.read(Site::now)
    }

    fn sleep(&self, _: Duration) {
        self.0.state.lock().unwrap().retries[self.1] += 1;
    }
}

impl Slurm for Runner<'_> {
    fn node(&self, cluster: &Cluster, node: &NodeName) -> PortResult<Option<NodeRecord>> {
        self.read(|site| site.node(cluster, node))
    }

    fn nodes(&self, cluster: &Cluster) -> PortResult<Vec<NodeRecord>> {
        self.read(|site| site.nodes(cluster))
    }

    fn reservations(&self, cluster: &Cluster) -> PortResult<Vec<Reservation>> {
        self.in_turn(|state| state.site.reservations(cluster))
    }

    fn jobs(&self, cluster: &Cluster, node: Option<&NodeName>) -> PortResult<Vec<Job>> {
        self.read(|site| site.jobs(cluster, node))
    }

    fn partitions(&self, cluster: &Cluster) -> PortResult<Vec<Partition>> {
        self.read(|site| site.partitions(cluster))
    }

    fn settings(&self, cluster: &Cluster) -> PortResult<Settings> {
        self.read(|site| site.settings(cluster))
    }

    fn apply(&self, cluster: &Cluster, change: &Change) -> PortResult<()> {
        self.in_turn(|RaceState { site, .. }| {
            // The site takes this for a bug, as it would be in a command that runs alone.
            let has_begun = |it: &Reservation| {
                matches!(change, Change::MoveReservation(name, _) if *name == it.name)
                    && it.start <= site.now
            };
            match site.reservations(cluster)?.iter().any(has_begun) {
                true => Err(PortError::Refused("Reservation has started".into())),
                false => site.apply(cluster, change),
            }
        })
    }
}

proptest! {
    #[test]
    fn two_runs_of_one_schedule_leave_it_applied(
        old in schedules(),
        new in schedules(),
        minute in prop::sample::select(vec![0, 31]),
        bursts in prop::collection::vec(1..8_usize, 0..8),
    ) {
        let [mut site, mut alone] = [Site::new(""), Site::new("")];
        for site in [&mut site, &mut alone] {
            drop(site.apply_rows(&old, Prune::All));
            site.now = minutes(minute);
            site.let_nodes_move();
        }
        if alone.apply_rows(&new, Prune::All).is_err() {
            return Ok(());
        }

        let turns = bursts.iter().enumerate().flat_map(|(at, calls)| vec![at % 2; *calls]).collect();
        let state = Mutex::new(RaceState { site, turns, finished: Vec::new(), retries: [0; 2] });
        let race = &Race { state, has_moved: Condvar::new() };
        let outcomes = std::thread::scope(|threads| {
            let (new, run) = (&new, |me, rows| Runner(race, me).apply_rows(rows));
            [0, 1].map(|me| threads.spawn(move || run(me, new))).map(|it| it.join().unwrap())
        });

        let RaceState { site, finished, retries, .. } = &*race.state.lock().unwrap();
        // One that is in the other's way at every attempt fails, and then has to be run again.
        if (0..2).any(|me| outcomes[me].is_err() && retries[me] == ATTEMPTS - 1) {
            prop_assert_eq!(site.apply_rows(&new, Prune::All).map(drop), Ok(()));
        } else {
            prop_assert_eq!(&outcomes[finished[1]], &Ok(()));
        }
        prop_assert_eq!(site.apply_rows(&new, Prune::All), Ok(String::new()));
    }
}
