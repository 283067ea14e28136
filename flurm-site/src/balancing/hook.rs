//! Gives the site's hook each event, until it has taken it.

use flurm_core::Span;
use flurm_core::balance::{Entry, Event, Ledger};
use flurm_core::config::CommandLine;
use flurm_core::ports::{PortError, PortResult};

use super::log::EventLog;
use crate::site::Site;
use crate::warning::Warning;

const TIMEOUT: Span = Span::from_secs(30);
/// The next pass waits for this one, so a slow hook gets only so much of it.
const LONGEST_TELLING: Span = Span::from_secs(60);
const GIVE_UP_AFTER: Span = Span::from_secs(7 * 86_400);

pub(super) fn tell(
    site: &Site,
    log: &mut EventLog,
    ledger: &mut Ledger,
    warn: &mut impl FnMut(Warning),
) -> PortResult<()> {
    let Some(hook) = &site.config.balance().hook else { return Ok(()) };
    let (deadline, mut failures) = (site.now() + LONGEST_TELLING, Vec::new());
    for event in ledger.untold().to_vec().into_iter().take_while(|_| site.now() < deadline) {
        match run(hook, &event) {
            Ok(()) => {}
            Err(error) if site.now() > event.time.0 + GIVE_UP_AFTER => {
                warn(Warning::HookGivenUp(event.id.clone(), error));
            }
            Err(error) => {
                failures.push(error);
                continue;
            }
        }
        let told = [Entry::Told(event.id)];
        log.append(&told)?;
        ledger.apply(&told[0]);
    }
    let count = failures.len();
    failures.into_iter().take(1).for_each(|first| warn(Warning::HookFailed(count, first)));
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
