//! When to probe. Checks overlap, so a slow answer neither delays the next nor gets lost.

mod check;
mod config;
mod pulse;
mod slurm;
mod target;
mod tcp;
mod vitals;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use health_core::{Container, History, Outcome, Probe, ProbeReport, Spec};
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::sleep_until;

use self::check::{Check, Message};
pub(crate) use self::pulse::Machines;
pub(crate) use self::target::ProbeTarget;
use crate::clock::now;
use crate::context::Context;
use crate::shell::Shell;

/// Time between checks in a deleted pod, whose slurmctld may have to be told to save.
const TERMINATING_INTERVAL: Duration = Duration::from_secs(1);
/// How old our copy of slurm.conf may be while the probes fail.
const CONFIG_MAX_AGE: Duration = Duration::from_secs(15);

/// The probes of one container. Dropping it ends them, so no result is put down to another.
pub(crate) struct Prober {
    target: ProbeTarget,
    shell: Shell,
    asking: Arc<Mutex<()>>,
    reading: Arc<Mutex<()>>,
    mending: Arc<Mutex<()>>,
    tasks: JoinSet<()>,
    sender: UnboundedSender<Message>,
    messages: UnboundedReceiver<Message>,
    checked_at: Option<Instant>,
    config_read_at: Option<Instant>,
    pulsed_at: Instant,
    missed_pulse: bool,
    /// Whether the last check was answered. If not, the next must keep its distance.
    answered: bool,
    /// Whether this replica may write to the state.
    pub(crate) may_mend: bool,
    mended: bool,
}

impl Prober {
    /// Keeps `old` if it is about the same run of the same container.
    pub(crate) fn for_target(old: Option<Self>, target: ProbeTarget, context: &Context) -> Self {
        if let Some(old) =
            old.filter(|old| old.target.pod == target.pod && old.target.state == target.state)
        {
            // The Service is found only after slurm.conf, and would wait a whole interval.
            let found_service = old.target.service.is_none() && target.service.is_some();
            return Self { target, checked_at: old.checked_at.filter(|_| !found_service), ..old };
        }
        let (sender, messages) = unbounded_channel();
        Self {
            shell: Shell::new(
                context.within(&target.namespace),
                target.pod.name.clone(),
                target.container.clone(),
            ),
            target,
            asking: Arc::default(),
            reading: Arc::default(),
            mending: Arc::default(),
            tasks: JoinSet::new(),
            sender,
            messages,
            checked_at: None,
            config_read_at: None,
            pulsed_at: Instant::now(),
            missed_pulse: false,
            answered: false,
            may_mend: false,
            mended: false,
        }
    }

    /// Probes on schedule until there is something worth a look. Safe to cancel.
    pub(crate) async fn await_news(&mut self, spec: &Spec, history: &mut History) {
        loop {
            while self.tasks.try_join_next().is_some() {}
            let check = self.next_check(spec, history);
            let pulse = self.next_pulse(spec, history);
            tokio::select! {
                biased;
                Some(message) = self.messages.recv() => {
                    if self.take(message, history) {
                        return;
                    }
                }
                () = sleep_until(check.into()) => self.check(spec, history),
                () = sleep_until(pulse.unwrap_or(check).into()), if pulse.is_some() => {
                    self.pulse(history);
                }
            }
        }
    }

    /// The way into the container.
    pub(crate) fn shell(&self) -> &Shell {
        &self.shell
    }

    /// Takes in the results that have arrived.
    pub(crate) fn drain(&mut self, history: &mut History) {
        while let Ok(message) = self.messages.try_recv() {
            self.take(message, history);
        }
    }

    /// Whether the message is news.
    fn take(&mut self, message: Message, history: &mut History) -> bool {
        let Message::Report(report, time) = message else {
            self.missed_pulse = true;
            return true;
        };
        let passes = matches!(
            report,
            ProbeReport::Result(_, Outcome::Pass)
                | ProbeReport::Machine(Outcome::Pass)
                | ProbeReport::Vitals(_)
                | ProbeReport::Guard(_)
        );
        self.mended |= matches!(report, ProbeReport::Mended { .. });
        self.answered |= matches!(report, ProbeReport::Result(Probe::Sinfo, Outcome::Pass));
        let news = !(passes && history.is_healthy()) || self.target.terminating;
        let knew_of_guard = history.knows_of_guard();
        if matches!(&report, ProbeReport::Configured(new) if history.config() != Some(new)) {
            // A pass under the old config must not arm the probes of the new one.
            self.tasks.abort_all();
            while self.messages.try_recv().is_ok() {}
            (self.asking, self.checked_at, self.mended) = (Arc::default(), None, false);
        }
        history.record(report, time);
        if !knew_of_guard && history.knows_of_guard() && !history.is_guarded() {
            // The first launch of an emptied job ends slurmctld, so the search must not wait.
            self.checked_at = None;
        }
        news
    }

    fn next_check(&self, spec: &Spec, history: &History) -> Instant {
        let interval = match (history.is_healthy(), self.missed_pulse) {
            _ if self.target.terminating && self.answered => TERMINATING_INTERVAL,
            (true, false) => spec.check_interval.get(),
            (true, true) if self.answered => Duration::ZERO,
            _ => spec.retry_interval.min(spec.check_interval).get(),
        };
        self.checked_at.map_or_else(Instant::now, |last| last + interval)
    }

    fn next_pulse(&self, spec: &Spec, history: &History) -> Option<Instant> {
        let interval = spec.pulse_interval.get();
        let useful = history.is_healthy() && history.is_reachable() && !self.missed_pulse
            || self.machines(history).is_some();
        (useful && !interval.is_zero()).then(|| self.pulsed_at + interval)
    }

    /// Only under the guard does it matter how soon a dead machine is known to be dead.
    fn machines(&self, history: &History) -> Option<Machines> {
        self.target.machines.filter(|_| history.is_guarded())
    }

    fn pulse(&mut self, history: &History) {
        self.pulsed_at = Instant::now();
        let Some((address, config)) = self.target.address.zip(history.config()) else { return };
        let (address, sender) = (SocketAddr::new(address, config.port), self.sender.clone());
        let (machines, armed) = (self.machines(history), history.has_heard_machine());
        let was_reachable = history.is_reachable();
        self.tasks.spawn(async move {
            let (answered, machine) = match machines {
                Some(machines) if armed => {
                    let (answered, machine) = pulse::with_machine(address, machines).await;
                    (answered, Some(machine))
                }
                Some(Machines { own, .. }) => {
                    let (answered, up) =
                        tokio::join!(pulse::is_answered(address), pulse::is_up(own));
                    (answered, up.then_some(Outcome::Pass))
                }
                None => (pulse::is_answered(address).await, None),
            };
            let missed = (was_reachable && !answered).then_some(Message::MissedPulse);
            let machine = machine.map(|it| Message::Report(ProbeReport::Machine(it), now()));
            for message in missed.into_iter().chain(machine) {
                // Nobody listens once the container is gone.
                let _ = sender.send(message);
            }
        });
    }

    fn check(&mut self, spec: &Spec, history: &History) {
        let now = Instant::now();
        let healthy = history.is_healthy();
        let in_doubt = !history.is_calm() || !history.is_reachable() || self.missed_pulse;
        self.answered = false;
        self.missed_pulse = false;
        self.checked_at = Some(now);
        let check = Check {
            messages: self.sender.clone(),
            timeout: spec.probe_timeout.get(),
            late_timeout: spec.late_answer_timeout.get(),
            asks_guard: history.knows_of_guard() && history.is_guarded(),
            in_doubt,
        };
        let running = matches!(self.target.state, Container::Running(_));

        // Read again after a failure: a reconfigured slurmctld may merely have stopped hearing us.
        let stale = |read_at: Instant| {
            history.config().is_none()
                || !history.knows_of_guard()
                || !healthy && now >= read_at + CONFIG_MAX_AGE
        };
        if running
            && self.config_read_at.is_none_or(stale)
            && let Ok(permit) = self.reading.clone().try_lock_owned()
        {
            self.config_read_at = Some(now);
            let needed = history.config().is_none();
            self.tasks.spawn(config::refresh(self.shell.clone(), needed, check.clone(), permit));
        }
        let Some(config) = history.config() else { return };
        if running && let Ok(permit) = self.asking.clone().try_lock_owned() {
            self.tasks.spawn(slurm::ask(self.shell.clone(), config.clone(), check.clone(), permit));
        }
        // Without waiting for slurm.conf to be read again: slurmctld may launch a job at any moment.
        if running
            && history.is_known_unguarded()
            && self.may_mend
            && !self.mended
            && let Some(started_at) = self.target.started_at
            && let Ok(permit) = self.mending.clone().try_lock_owned()
        {
            let arguments = [config.state_directory.clone(), started_at.to_string()];
            self.tasks.spawn(config::mend(self.shell.clone(), arguments, check.clone(), permit));
        }
        if let Some(service) = self.target.service {
            self.tasks.spawn(tcp::probe(
                Probe::Service,
                service,
                self.target.address,
                check.clone(),
            ));
        }
        match self.target.address {
            Some(address) => {
                let address = SocketAddr::new(address, config.port);
                self.tasks.spawn(tcp::probe(Probe::Tcp, address, self.target.address, check));
            }
            // Without this, a pod that was placed on a dead node would wait there for good.
            None => check.report(ProbeReport::Result(Probe::Tcp, Outcome::Fail)),
        }
    }
}
