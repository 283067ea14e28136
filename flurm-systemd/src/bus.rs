//! systemd's D-Bus interface, as far as Flurm needs it.

use std::time::{Duration, Instant};

use flurm_core::ports::{PortError, PortResult};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zbus::blocking::{Connection, connection};
use zbus::zvariant::{DynamicType, ObjectPath, OwnedObjectPath, OwnedValue, Type};

const SERVICE: &str = "org.freedesktop.systemd1";
const MANAGER_PATH: &str = "/org/freedesktop/systemd1";
const UNKNOWN_PROPERTY: &str = "org.freedesktop.DBus.Error.UnknownProperty";
const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Longer than systemd itself lets a unit take to stop, and another to start.
const JOB_TIMEOUT: Duration = Duration::from_secs(200);
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// Of its fields, 0 is the name, 3 the active state, and 8 the type of the unit's job.
type UnitRow =
    (String, String, String, String, String, String, OwnedObjectPath, u32, String, OwnedObjectPath);

/// How a new job treats the jobs and units that there are. See `systemctl --job-mode`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mode {
    Replace,
    Isolate,
    Irreversibly,
    Alone,
}

impl Mode {
    fn name(self) -> &'static str {
        match self {
            Self::Replace => "replace",
            Self::Isolate => "isolate",
            Self::Irreversibly => "replace-irreversibly",
            Self::Alone => "ignore-dependencies",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Bus(Connection);

impl Bus {
    pub(crate) fn connect() -> PortResult<Self> {
        let builder = connection::Builder::system();
        builder.and_then(|it| it.method_timeout(CALL_TIMEOUT).build()).map(Self).map_err(|error| {
            PortError::Unreachable(format!(
                "cannot reach systemd on the system bus: {error}; check that dbus runs"
            ))
        })
    }

    /// Calls the manager. `what` completes "cannot ...".
    pub(crate) fn call<R: DeserializeOwned + Type>(
        &self,
        what: &str,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> PortResult<R> {
        let interface = format!("{SERVICE}.Manager");
        self.0
            .call_method(Some(SERVICE), MANAGER_PATH, Some(interface), method, arguments)
            .and_then(|reply| reply.body().deserialize())
            .map_err(|error| failure(what, error))
    }

    pub(crate) fn reload(&self) -> PortResult<()> {
        self.call("reload systemd", "Reload", &())
    }

    pub(crate) fn unit<'a>(&'a self, name: &'a str) -> PortResult<Unit<'a>> {
        let path = self.call(&format!("load {name}"), "LoadUnit", &name)?;
        Ok(Unit { bus: self, name, path })
    }

    /// The active and starting units whose names match a glob.
    pub(crate) fn active_units(&self, pattern: &str) -> PortResult<Vec<String>> {
        Ok(self.list(&["active", "activating"], &[pattern])?.into_iter().map(|row| row.0).collect())
    }

    pub(crate) fn is_any_up_or_queued(&self, units: &[&str]) -> PortResult<bool> {
        let is_up = |row: &UnitRow| !matches!(row.3.as_str(), "inactive" | "failed");
        Ok(self.list(&[], units)?.iter().any(|row| is_up(row) || row.8 == "start"))
    }

    fn list(&self, states: &[&str], patterns: &[&str]) -> PortResult<Vec<UnitRow>> {
        self.call("list the units", "ListUnitsByPatterns", &(states, patterns))
    }

    /// When systemd started, on the monotonic clock.
    pub(crate) fn started(&self) -> PortResult<Duration> {
        let manager = ObjectPath::from_static_str_unchecked(MANAGER_PATH).into();
        let value = self.property(&manager, "Manager", "UserspaceTimestampMonotonic");
        let micros = value.and_then(|value| Ok(u64::try_from(value)?));
        micros.map(Duration::from_micros).map_err(|it| failure("read when systemd started", it))
    }

    /// systemd counts them from version 256, and has no such property before.
    pub(crate) fn soft_reboots(&self) -> PortResult<Option<u32>> {
        let manager = ObjectPath::from_static_str_unchecked(MANAGER_PATH).into();
        match self.property(&manager, "Manager", "SoftRebootsCount") {
            Err(zbus::Error::MethodError(name, ..)) if name.as_str() == UNKNOWN_PROPERTY => {
                Ok(None)
            }
            value => value
                .and_then(|value| Ok(Some(u32::try_from(value)?)))
                .map_err(|error| failure("count the soft reboots", error)),
        }
    }

    pub(crate) fn call_logind<R: DeserializeOwned + Type>(&self, method: &str) -> zbus::Result<R> {
        let (service, interface) = ("org.freedesktop.login1", "org.freedesktop.login1.Manager");
        let path = "/org/freedesktop/login1";
        self.0.call_method(Some(service), path, Some(interface), method, &())?.body().deserialize()
    }

    /// What `timedatectl` shows as "System clock synchronized", or no if that cannot be read.
    pub(crate) fn is_clock_synchronized(&self) -> bool {
        let (service, path) = ("org.freedesktop.timedate1", "/org/freedesktop/timedate1");
        let arguments = (service, "NTPSynchronized");
        let reply = self.0.call_method(Some(service), path, Some(PROPERTIES), "Get", &arguments);
        let value = reply.and_then(|reply| reply.body().deserialize::<OwnedValue>());
        value.is_ok_and(|value| bool::try_from(value).unwrap_or(false))
    }

    pub(crate) fn start(&self, unit: &str, mode: Mode) -> PortResult<Job<'_>> {
        self.enqueue("start", "StartUnit", unit, mode)
    }

    pub(crate) fn stop(&self, unit: &str) -> PortResult<Job<'_>> {
        self.enqueue("stop", "StopUnit", unit, Mode::Replace)
    }

    pub(crate) fn restart(&self, unit: &str) -> PortResult<Job<'_>> {
        self.enqueue("restart", "RestartUnit", unit, Mode::Replace)
    }

    pub(crate) fn restart_if_running(&self, unit: &str) -> PortResult<Job<'_>> {
        self.enqueue("restart", "TryRestartUnit", unit, Mode::Replace)
    }

    fn enqueue(&self, verb: &str, method: &str, unit: &str, mode: Mode) -> PortResult<Job<'_>> {
        let what = format!("{verb} {unit}");
        let path = self.call(&what, method, &(unit, mode.name()))?;
        Ok(Job { bus: self, what, path })
    }

    fn property(&self, path: &OwnedObjectPath, kind: &str, name: &str) -> zbus::Result<OwnedValue> {
        let (properties, arguments) = (Some(PROPERTIES), (format!("{SERVICE}.{kind}"), name));
        self.0.call_method(Some(SERVICE), path, properties, "Get", &arguments)?.body().deserialize()
    }
}

pub(crate) struct Unit<'a> {
    bus: &'a Bus,
    name: &'a str,
    path: OwnedObjectPath,
}

impl Unit<'_> {
    /// A property of the interface `kind`: `Unit`, `Service` or `Timer`.
    pub(crate) fn get<T>(&self, kind: &str, property: &str) -> PortResult<T>
    where
        T: TryFrom<OwnedValue, Error: Into<zbus::Error>>,
    {
        let value = self.bus.property(&self.path, kind, property);
        value
            .and_then(|value| T::try_from(value).map_err(Into::into))
            .map_err(|error| failure(&format!("read {property} of {}", self.name), error))
    }

    /// Whether it is active, or on its way there or back.
    pub(crate) fn is_up(&self) -> PortResult<bool> {
        Ok(!matches!(self.get::<String>("Unit", "ActiveState")?.as_str(), "inactive" | "failed"))
    }

    pub(crate) fn has_job(&self) -> PortResult<bool> {
        Ok(self.get::<(u32, OwnedObjectPath)>("Unit", "Job")?.0 != 0)
    }
}

/// Something that systemd has agreed to do.
pub(crate) struct Job<'a> {
    bus: &'a Bus,
    what: String,
    path: OwnedObjectPath,
}

impl Job<'_> {
    /// Waits until the job is over, whatever came of it.
    pub(crate) fn wait(self) -> PortResult<()> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(2));
        while began.elapsed() < JOB_TIMEOUT {
            match self.bus.property(&self.path, "Job", "State") {
                Ok(_) => std::thread::sleep(pause),
                Err(zbus::Error::MethodError(..)) => return Ok(()),
                Err(error) => return Err(failure(&self.what, error)),
            }
            pause = LONGEST_POLL.min(pause + pause / 2);
        }
        Err(PortError::MaybeApplied(format!(
            "systemd did not {} within {} s: see systemctl list-jobs",
            self.what,
            JOB_TIMEOUT.as_secs()
        )))
    }
}

fn failure(what: &str, error: zbus::Error) -> PortError {
    match error {
        zbus::Error::MethodError(name, ..)
            if name.ends_with(".AccessDenied") || name.ends_with("AuthorizationRequired") =>
        {
            PortError::Refused(format!("cannot {what}: run this as root"))
        }
        zbus::Error::MethodError(name, text, _) if !name.ends_with(".NoReply") => {
            PortError::Refused(format!("cannot {what}: {}", text.unwrap_or(name.to_string())))
        }
        error => PortError::MaybeApplied(format!("cannot {what}: systemd did not answer: {error}")),
    }
}
