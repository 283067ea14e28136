//! When to probe. Checks overlap, so a slow answer neither delays the next nor gets lost.

mod config;
mod slurm;
mod tcp;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use health_core::{Container, History, Now, Outcome, PodRef, Probe, ProbeReport, Spec};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::JoinSet;
use tokio::time::sleep_until;

use crate::context::{Context, now};
use crate::shell::Shell;

/// A pulse that takes longer than this brings the next check forward.
const PULSE_PATIENCE: Duration = Duration::from_secs(1);
/// How old our copy of slurm.conf may be while the probes fail.
const CONFIG_MAX_AGE: Duration = Duration::from_secs(15);

/// What to probe.
#[derive(Clone, Debug)]
pub(crate) struct Aim {
    pub(crate) namespace: String,
    pub(crate) pod: PodRef,
    pub(crate) container: String,
    pub(crate) state: Container,
    pub(crate) address: Option<IpAddr>,
    pub(crate) service: Option<SocketAddr>,
}

/// The right to start a command in the container. Without it, they would pile up on a busy node.
type Turn = OwnedMutexGuard<()>;

enum Message {
    Report(ProbeReport, Now),
    MissedPulse,
}

/// What every probe is given.
#[derive(Clone)]
struct Errand {
    messages: UnboundedSender<Message>,
    /// No answer by then is a failure.
    timeout: Duration,
    /// An answer by then is still an answer.
    late_timeout: Duration,
    /// Whether to say which process has answered.
    names_process: bool,
}

impl Errand {
    fn report(&self, report: ProbeReport) {
        // Nobody listens once the container is gone.
        let _ = self.messages.send(Message::Report(report, now()));
    }
}

/// The probes of one container. Dropping it ends them, so no result is put down to another.
pub(crate) struct Prober {
    aim: Aim,
    shell: Shell,
    asking: Arc<Mutex<()>>,
    reading: Arc<Mutex<()>>,
    tasks: JoinSet<()>,
    sender: UnboundedSender<Message>,
    messages: UnboundedReceiver<Message>,
    checked_at: Option<Instant>,
    config_read_at: Option<Instant>,
    pulsed_at: Instant,
    missed_pulse: bool,
    /// Whether the last check was answered. If not, the next must keep its distance.
    answered: bool,
}

impl Prober {
    /// Keeps `old` if it is about the same run of the same container.
    pub(crate) fn aimed(old: Option<Self>, aim: Aim, context: &Context) -> Self {
        if let Some(old) = old.filter(|old| old.aim.pod == aim.pod && old.aim.state == aim.state) {
            // The Service is found only after slurm.conf, and would wait a whole interval.
            let found_service = old.aim.service.is_none() && aim.service.is_some();
            return Self { aim, checked_at: old.checked_at.filter(|_| !found_service), ..old };
        }
        let (sender, messages) = unbounded_channel();
        Self {
            shell: Shell::new(context, &aim),
            aim,
            asking: Arc::default(),
            reading: Arc::default(),
            tasks: JoinSet::new(),
            sender,
            messages,
            checked_at: None,
            config_read_at: None,
            pulsed_at: Instant::now(),
            missed_pulse: false,
            answered: false,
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
        let passes =
            matches!(report, ProbeReport::Result(_, Outcome::Pass) | ProbeReport::Process(_));
        self.answered |= matches!(report, ProbeReport::Result(Probe::Sinfo, Outcome::Pass));
        let news = !(passes && history.is_healthy());
        if matches!(&report, ProbeReport::Configured(new) if history.config() != Some(new)) {
            // A pass under the old config must not arm the probes of the new one.
            self.tasks.abort_all();
            while self.messages.try_recv().is_ok() {}
            (self.asking, self.checked_at) = (Arc::default(), None);
        }
        history.record(report, time);
        news
    }

    fn next_check(&self, spec: &Spec, history: &History) -> Instant {
        let interval = match (history.is_healthy(), self.missed_pulse) {
            (true, false) => spec.check_interval.get(),
            (true, true) if self.answered => Duration::ZERO,
            _ => spec.retry_interval.min(spec.check_interval).get(),
        };
        self.checked_at.map_or_else(Instant::now, |last| last + interval)
    }

    fn next_pulse(&self, spec: &Spec, history: &History) -> Option<Instant> {
        let interval = spec.pulse_interval.get();
        let useful = history.is_healthy() && history.is_reachable() && !self.missed_pulse;
        (useful && !interval.is_zero()).then(|| self.pulsed_at + interval)
    }

    fn pulse(&mut self, history: &History) {
        self.pulsed_at = Instant::now();
        let Some((address, config)) = self.aim.address.zip(history.config()) else { return };
        let (address, sender) = (SocketAddr::new(address, config.port), self.sender.clone());
        self.tasks.spawn(async move {
            if tokio::time::timeout(PULSE_PATIENCE, tcp::knock(address)).await != Ok(Outcome::Pass)
            {
                let _ = sender.send(Message::MissedPulse);
            }
        });
    }

    fn check(&mut self, spec: &Spec, history: &History) {
        let now = Instant::now();
        let healthy = history.is_healthy();
        self.answered = false;
        self.missed_pulse = false;
        self.checked_at = Some(now);
        let errand = Errand {
            messages: self.sender.clone(),
            timeout: spec.probe_timeout.get(),
            late_timeout: spec.late_answer_timeout.get(),
            names_process: spec.restarts.in_place,
        };
        let running = matches!(self.aim.state, Container::Running(_));

        // Read again after a failure: a reconfigured slurmctld may merely have stopped hearing us.
        let stale = |read_at: Instant| {
            history.config().is_none()
                || !history.knows_of_guard()
                || !healthy && now >= read_at + CONFIG_MAX_AGE
        };
        if running
            && self.config_read_at.is_none_or(stale)
            && let Ok(turn) = self.reading.clone().try_lock_owned()
        {
            self.config_read_at = Some(now);
            let needed = history.config().is_none();
            self.tasks.spawn(config::refresh(self.shell.clone(), needed, errand.clone(), turn));
        }
        let Some(config) = history.config() else { return };
        if running && let Ok(turn) = self.asking.clone().try_lock_owned() {
            self.tasks.spawn(slurm::ask(self.shell.clone(), config.clone(), errand.clone(), turn));
        }
        if let Some(service) = self.aim.service {
            self.tasks.spawn(tcp::probe(Probe::Service, service, errand.clone()));
        }
        match self.aim.address {
            Some(address) => {
                let address = SocketAddr::new(address, config.port);
                self.tasks.spawn(tcp::probe(Probe::Tcp, address, errand));
            }
            // Without this, a pod that was placed on a dead node would wait there for good.
            None => errand.report(ProbeReport::Result(Probe::Tcp, Outcome::Fail)),
        }
    }
}
