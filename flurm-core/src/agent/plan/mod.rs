//! The planner: a pure function from what is known to the one next thing to do.
//!
//! Each rule reads top to bottom as a list of things that must hold. The first that does not hold,
//! or is not known yet, ends the plan through `?` with a step, a question or a wait.

mod arrive;
mod depart;
mod facts;
mod failure;
mod jobs;
mod join;
mod leave;
mod loan;
mod locate;
mod memo;
mod notice;
mod opening;
mod parking;
mod power;
mod preflight;
mod record;
mod recover;
mod rest;
mod situation;
mod slot;
mod slurmd;
mod survey;
mod tidy;

pub(super) use situation::Situation;

use super::State;
use super::observation::Question;
use super::phase::NodePhase;
use super::step::AgentStep;
use super::wait::Wait;
use crate::Span;

/// How soon a node that waits for something looks again.
pub(super) const RETRY: Span = Span::from_secs(3);
/// The same for what only a person or a restart will cure, so that a fleet is no burden.
const SLOW_RETRY: Span = Span::from_secs(20);

pub(super) enum Next<'c> {
    Look(Question<'c>),
    Do(Box<AgentStep>),
    Wait(Wait),
}

/// `Ok` if a rule holds, or else what to do about it.
type Flow<'c, T = ()> = Result<T, Next<'c>>;

pub(super) fn next<'c>(situation: Situation<'c, '_>, state: Option<&State>) -> Next<'c> {
    let flow = match (state, &situation.machine.host.image_home) {
        (None, Some(home)) => situation.locate(home),
        (None, None) => situation.recover(),
        (Some(state), _) => Planner { situation, state }.plan(),
    };
    flow.map_or_else(|next| next, Next::Wait)
}

/// Turns a wait into a value, for rules that must not hold up the others.
fn catch_wait<T>(flow: Flow<'_, T>) -> Flow<'_, Result<T, Wait>> {
    match flow {
        Ok(value) => Ok(Ok(value)),
        Err(Next::Wait(wait)) => Ok(Err(wait)),
        Err(next) => Err(next),
    }
}

/// Tries a rule, and goes on whether it holds or has to wait.
fn best_effort<T>(flow: Flow<'_, T>) -> Flow<'_> {
    catch_wait(flow).map(drop)
}

#[derive(Clone, Copy)]
struct Planner<'c, 's> {
    situation: Situation<'c, 's>,
    state: &'s State,
}

impl<'c, 's> std::ops::Deref for Planner<'c, 's> {
    type Target = Situation<'c, 's>;

    fn deref(&self) -> &Self::Target {
        &self.situation
    }
}

impl<'c> Planner<'c, '_> {
    fn plan(&self) -> Flow<'c, Wait> {
        self.notify_of_failure()?;
        match &self.state.phase {
            NodePhase::Resting(stay) => self.rest(stay),
            NodePhase::Leaving(departure) => self.leave(departure),
            NodePhase::Arriving(arrival) => self.arrive(arrival),
        }
    }

    /// Saves a change to the state.
    fn save<T>(&self, change: impl FnOnce(&mut State)) -> Flow<'c, T> {
        self.store(None, change)
    }

    /// Saves a change to the state, and tells the journal.
    fn announce<T>(&self, news: String, change: impl FnOnce(&mut State)) -> Flow<'c, T> {
        self.store(Some(news), change)
    }

    fn store<T>(&self, news: Option<String>, change: impl FnOnce(&mut State)) -> Flow<'c, T> {
        let mut state = self.state.clone();
        change(&mut state);
        self.must(AgentStep::Save(Box::new(state), news))
    }
}
