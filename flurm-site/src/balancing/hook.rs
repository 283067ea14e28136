//! Gives the site's hook each event, until it has taken it.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use flurm_core::Span;
use flurm_core::balance::{Entry, Event, Ledger};
use flurm_core::config::CommandLine;
use flurm_core::ports::{PortError, PortResult};

use super::log::EventLog;
use crate::site::Site;
use crate::warning::Warning;

const TIMEOUT: Span = Span::from_secs(30);
/// The next pass waits for this one, so a slow hook gets only so much of it.
const LONGEST_TELLING: Span = Span::from_secs(90);
const GIVE_UP_AFTER: Span = Span::from_secs(7 * 86_400);

pub(super) fn tell(
    site: &Site,
    log: &mut EventLog,
    ledger: &mut Ledger,
    warn: &mut impl FnMut(Warning),
) -> PortResult<()> {
    let Some(hook) = &site.config.balance().hook else { return Ok(()) };
    let (mut untried, mut failure) = (VecDeque::from(ledger.untold().to_vec()), None);
    let began = site.now();
    while site.now() < began + LONGEST_TELLING {
        // Events go in order while there is time. Then any may go, or those on which the hook hangs
        // would keep the rest back for good.
        let is_in_order = site.now() < began + TIMEOUT;
        let any = RandomState::new().hash_one(()) as usize % untried.len().max(1);
        let Some(event) = untried.remove(if is_in_order { 0 } else { any }) else { break };
        match run(hook, &event) {
            Ok(()) => {}
            Err(error) if site.now() > event.time.0 + GIVE_UP_AFTER => {
                warn(Warning::HookGivenUp(event.id.clone(), error));
            }
            Err(error) => {
                failure.get_or_insert(error);
                continue;
            }
        }
        let told = [Entry::Told(event.id)];
        log.append(&told)?;
        ledger.apply(&told[0]);
    }
    failure.into_iter().for_each(|first| warn(Warning::HookFailed(ledger.untold().len(), first)));
    Ok(())
}

fn run(hook: &CommandLine, event: &Event) -> PortResult<()> {
    let json =
        serde_json::to_string(event).map_err(|error| PortError::Refused(error.to_string()))?;
    let variables = [
        ("FLURM_EVENT", event.event.word()),
        ("FLURM_EVENT_ID", event.id.clone()),
        ("FLURM_TEXT", flurm_core::printable(&event.text)),
    ];
    flurm_systemd::run_with_input(hook, TIMEOUT, &variables, (json + "\n").as_bytes())
}
