use proptest::prelude::*;

use super::*;

const TIMEOUT: Duration = Duration::from_secs(9);

fn ticket(pod: &str, stance: Stance, beat: u64) -> Option<Ticket> {
    Some(Ticket { pod: pod.into(), stance, beat, timeout_ms: 9_000 })
}

/// A round of term 2 at `second`, beside one other ticket.
fn review(lease: &mut Lease, second: u64, other: (u64, Option<Ticket>)) -> Standing {
    let now = Duration::from_secs(second);
    let tickets = [(Term(2), ticket("us", lease.stance(), second)), (Term(other.0), other.1)];
    lease.review(&Round { started: now, finished: now, tickets: tickets.into() })
}

fn holder() -> Lease {
    let mut lease = Lease::new(Term(2), TIMEOUT);
    assert_eq!(review(&mut lease, 0, (1, ticket("old", Stance::Released, 0))), Standing::Clear);
    assert_eq!(
        review(&mut lease, 0, (1, ticket("old", Stance::Released, 0))),
        Standing::Granted { until: Duration::from_secs(6), asked_to_leave: false }
    );
    lease
}

#[test]
fn a_silent_holder_is_passed_over_after_its_own_timeout() {
    let mut lease = Lease::new(Term(2), Duration::from_secs(3));
    let clear_at = (0..20).find(|&second| {
        review(&mut lease, second, (1, ticket("old", Stance::Holding, 7))) == Standing::Clear
    });
    assert_eq!(clear_at, Some(9));
}

#[test]
fn a_holder_that_beats_is_never_passed_over() {
    let mut lease = Lease::new(Term(2), TIMEOUT);
    for second in 0..100 {
        let standing = review(&mut lease, second, (1, ticket("old", Stance::Holding, second / 8)));
        assert_eq!(standing, Standing::Behind(Term(1)));
    }
}

#[test]
fn silence_during_our_own_stall_does_not_count() {
    let mut lease = Lease::new(Term(2), TIMEOUT);
    for second in [0, 60, 61] {
        let standing = review(&mut lease, second, (1, ticket("old", Stance::Holding, 7)));
        assert_eq!(standing, Standing::Behind(Term(1)));
    }
}

#[test]
fn a_holder_has_time_to_save_while_its_successor_waits() {
    assert_eq!(
        review(&mut holder(), 1, (3, ticket("new", Stance::Waiting, 0))),
        Standing::Granted { until: Duration::from_secs(7), asked_to_leave: true }
    );
}

#[test]
fn a_holder_has_lost_once_a_successor_may_be_holding() {
    assert_eq!(review(&mut holder(), 1, (3, ticket("new", Stance::Holding, 0))), Standing::Lost);
    assert_eq!(review(&mut holder(), 1, (3, None)), Standing::Lost);
}

#[test]
fn only_another_pods_later_ticket_replaces_a_pod() {
    let tickets: Tickets =
        [(Term(1), ticket("a", Stance::Released, 0)), (Term(2), ticket("b", Stance::Holding, 0))]
            .into();
    assert_eq!(replaced_by("a", Term(1), &tickets), Some("b"));
    assert_eq!(replaced_by("b", Term(1), &tickets), None);
    assert_eq!(replaced_by("b", Term(2), &tickets), None);
}

/// A guard that can be held up between any two of its steps.
struct Simulated {
    lease: Lease,
    wrote_at: Option<Duration>,
    runs_until: Duration,
    lost: bool,
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn two_guards_never_run_at_once(
        bursts in prop::collection::vec((0..4_u64, 1..30_usize, 0..1500_u64), 1..40),
    ) {
        let mut tickets = Tickets::new();
        let mut guards = BTreeMap::<u64, Simulated>::new();
        let mut now = Duration::ZERO;
        let steps = bursts.into_iter().flat_map(|(who, n, ms)| std::iter::repeat_n((who, ms), n));
        for (beat, (who, millis)) in (0..).zip(steps) {
            now += Duration::from_millis(millis);
            let next = Term(tickets.len() as u64 + 1);
            let guard = guards.entry(who).or_insert_with(|| Simulated {
                lease: Lease::new(next, TIMEOUT),
                wrote_at: None,
                runs_until: Duration::ZERO,
                lost: false,
            });
            match guard.wrote_at.take() {
                _ if guard.lost => {}
                None => {
                    tickets.insert(guard.lease.term, ticket("pod", guard.lease.stance(), beat));
                    guard.wrote_at = Some(now);
                }
                Some(started) => {
                    let round = Round { started, finished: now, tickets: tickets.clone() };
                    match guard.lease.review(&round) {
                        Standing::Granted { until, .. } => guard.runs_until = until,
                        Standing::Lost => guard.lost = true,
                        Standing::Behind(_) | Standing::Clear => {}
                    }
                }
            }
            prop_assert!(guards.values().filter(|guard| guard.runs_until > now).count() <= 1);
        }
    }
}
