//! A cluster's record of one node.

use super::note::Closure;
use super::reason::{Author, CLEARED_REASON, author};
use super::{DISKLESS_FEATURE, ENROLLED_FEATURE};
use crate::{NodeName, Timestamp};

/// The states of a node that Slurm is about to reboot, or to switch on or off.
const TRANSITIONS: [&str; 5] =
    ["REBOOT_REQUESTED", "REBOOT_ISSUED", "POWERING_UP", "POWER_DOWN", "POWERING_DOWN"];
/// The states in which Slurm expects the next thing that it hears of a node to be its boot.
const AWAITING_BOOT: [&str; 4] = ["REBOOT_ISSUED", "POWERING_UP", "POWERING_DOWN", "POWERED_DOWN"];
const REBOOT_REQUESTS: [&str; 2] = ["reboot requested", "Reboot ASAP"];

/// A cluster's record of one node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeRecord {
    /// The node.
    pub name: NodeName,
    /// Where the controller reaches it, if Slurm says.
    pub address: Option<String>,
    /// The port at which the controller reaches its slurmd.
    pub port: Option<u16>,
    /// The release of the slurmd that last registered, such as `24.11.5`.
    pub version: Option<String>,
    /// The words of `State=`, such as `IDLE` and `DRAIN`.
    pub state: Vec<String>,
    /// `AvailableFeatures`.
    pub features: Vec<String>,
    /// Those of them that are not in `ActiveFeatures`: the modes that it could be rebooted into.
    pub inactive_features: Vec<String>,
    /// The partitions that hold it.
    pub partitions: Vec<String>,
    /// How many CPUs it has for jobs.
    pub cpus: u32,
    /// Its memory, in MiB.
    pub memory: u64,
    /// Its generic resources, such as `gpu:a100:4`.
    pub gres: Vec<String>,
    /// Why it is drained or down, without the author and time. It can outlast the drain.
    pub reason: Option<String>,
    /// When the reason was set.
    pub reason_time: Option<Timestamp>,
    /// When the node booted, by its last registration.
    pub boot_time: Option<Timestamp>,
    /// When the slurmd that last registered with this record began.
    pub slurmd_start: Option<Timestamp>,
    /// When its last job ended.
    pub last_busy: Option<Timestamp>,
    /// The site's `Comment`.
    pub comment: Option<String>,
    /// The site's `Extra`.
    pub extra: Option<String>,
}

impl NodeRecord {
    /// A record with nothing but a name, for adapters to fill in.
    pub fn new(name: NodeName) -> Self {
        Self {
            name,
            address: None,
            port: None,
            version: None,
            state: Vec::new(),
            features: Vec::new(),
            inactive_features: Vec::new(),
            partitions: Vec::new(),
            cpus: 0,
            memory: 0,
            gres: Vec::new(),
            reason: None,
            reason_time: None,
            boot_time: None,
            slurmd_start: None,
            last_busy: None,
            comment: None,
            extra: None,
        }
    }

    /// Whether `State=` holds this word.
    pub fn has_state(&self, word: &str) -> bool {
        self.state.iter().any(|state| state == word)
    }

    /// Whether the node has this feature.
    pub fn has_feature(&self, feature: &str) -> bool {
        self.features.iter().any(|own| own == feature)
    }

    /// Whether it registered itself with `slurmd -Z`. Any other has a line in slurm.conf.
    pub fn is_dynamic(&self) -> bool {
        self.has_state("DYNAMIC_NORM")
    }

    /// Whether it runs the agent.
    pub fn is_enrolled(&self) -> bool {
        self.has_feature(ENROLLED_FEATURE)
    }

    /// Whether it boots from an image, and keeps nothing over a reboot.
    pub fn is_diskless(&self) -> bool {
        self.has_feature(DISKLESS_FEATURE)
    }

    /// Whether the record is in the state `FUTURE`, in which the controller leaves the node alone.
    pub fn is_parked(&self) -> bool {
        self.has_state("FUTURE")
    }

    /// Whether both steps of parking show: the state `FUTURE`, and the drain.
    pub(crate) fn is_fully_parked(&self) -> bool {
        self.is_parked() && self.is_drained()
    }

    /// Whether the record only keeps the place of a node that is not in this cluster.
    ///
    /// Such a record is parked. But a reconfigure brings a static one back, with Flurm's drain
    /// and no answer from the node.
    pub fn is_away(&self) -> bool {
        self.is_parked()
            || (!self.is_dynamic()
                && self.has_any_state(&["UNKNOWN", "NOT_RESPONDING"])
                && matches!(self.our_drain(), Some(Closure::Moved(..) | Closure::Arriving)))
    }

    /// Whether a drain is all that keeps jobs off it.
    pub(crate) fn is_only_drained(&self) -> bool {
        let harmless = ["IDLE", "DRAIN", "DYNAMIC_NORM", "RESERVED", "MAINTENANCE"];
        self.is_drained() && self.state.iter().all(|word| harmless.contains(&word.as_str()))
    }

    /// Whether the drain flag is set.
    pub fn is_drained(&self) -> bool {
        self.has_state("DRAIN")
    }

    /// Whether it is drained, down or failing, and so gets no new jobs.
    pub fn is_closed(&self) -> bool {
        self.has_any_state(&["DRAIN", "DOWN", "FAIL"])
    }

    /// Whether jobs or epilogs run on it. Suspended jobs do not show here.
    pub fn is_busy(&self) -> bool {
        self.has_any_state(&["ALLOCATED", "MIXED", "COMPLETING"])
    }

    /// Whether power saving has switched it off, or is doing so.
    pub fn is_asleep(&self) -> bool {
        self.has_any_state(&["POWER_DOWN", "POWERING_DOWN", "POWERED_DOWN"])
    }

    /// Whether Slurm is about to reboot it, or to switch it on or off.
    pub fn is_in_transition(&self) -> bool {
        self.has_any_state(&TRANSITIONS)
    }

    /// Whether somebody has asked for a reboot that has yet to end.
    pub fn is_rebooting(&self) -> bool {
        self.has_any_state(&["REBOOT_REQUESTED", "REBOOT_ISSUED"])
    }

    /// Whether Slurm has rebooted it or switched it off, and waits for its slurmd.
    pub fn awaits_boot(&self) -> bool {
        self.has_any_state(&AWAITING_BOOT)
    }

    /// Whether a drain would end its jobs, as it does for those that wait for the node to boot.
    pub fn drain_ends_jobs(&self) -> bool {
        self.is_busy() && self.awaits_boot()
    }

    /// Why Flurm closed the node, if it did and nothing else has since.
    pub fn our_drain(&self) -> Option<Closure> {
        match self.closed_by()? {
            Author::Flurm(closure) => Some(closure),
            _ => None,
        }
    }

    /// The reason, if the site, its health checks or a fault closed the node.
    pub fn site_drain(&self) -> Option<&str> {
        match self.closed_by()? {
            Author::Site(reason) => Some(reason),
            _ => None,
        }
    }

    /// The same, unless the drain may be Slurm's own, which ends with the reboot or the power-up.
    pub(crate) fn lasting_site_drain(&self) -> Option<&str> {
        self.site_drain().filter(|_| !self.is_in_transition())
    }

    /// Whether it is drained, and the reason does not say by whom. Slurm drops reasons at times.
    pub(crate) fn has_unexplained_drain(&self) -> bool {
        self.is_drained()
            && !self.is_in_transition()
            && matches!(self.closed_by(), Some(Author::Nobody))
    }

    /// The reason, if Slurm has set it down and nobody has drained it. That too takes a person.
    pub(crate) fn why_down(&self) -> Option<&str> {
        let is_down = self.has_state("DOWN") && !self.is_drained() && !self.is_in_transition();
        is_down.then(|| self.reason.as_deref().unwrap_or_default())
    }

    /// Whether Slurm has set it down for its silence, it answers again, and only the reason that
    /// Flurm left keeps `ReturnToService=1` from opening it.
    pub(crate) fn is_down_behind_cleared_reason(&self) -> bool {
        let remark = self.reason.as_deref().and_then(|it| it.strip_prefix(CLEARED_REASON));
        self.has_state("DOWN")
            && !self.has_any_state(&["DRAIN", "FAIL", "NOT_RESPONDING"])
            && !self.is_in_transition()
            && remark == Some(" : Not responding")
    }

    fn closed_by(&self) -> Option<Author<'_>> {
        let reason = self.reason.as_deref().unwrap_or_default();
        self.is_closed().then(|| match author(reason) {
            // Slurm's own drains keep a reason that is there, so this came after Flurm opened it.
            Author::Nobody if self.is_drained() && reason.starts_with(CLEARED_REASON) => {
                Author::Site(CLEARED_REASON)
            }
            // Slurm says these only while a reboot is pending, so now they are a person's words.
            Author::Nobody if !self.is_in_transition() && REBOOT_REQUESTS.contains(&reason) => {
                Author::Site(reason)
            }
            author => author,
        })
    }

    fn has_any_state(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.has_state(word))
    }
}
