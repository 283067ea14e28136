//! One story for each kind of move.

use std::ops::Range;

use flurm_core::{Feature, Span};

use crate::Event::{self, DamageState, Drain, ForceReturn, Keep, Lend, Move, Outage, Unfit};
use crate::Section::{Offline, Online};
use crate::ledger::Ledger;

const AGENT: &str = "[agent]\ninterval = '2m'\nnotify = ['/site/notify']\n";
const PROFILES: &str = "
    [profile.offline]
    verify = [['/site/nhc']]
    before_leave = [['/site/farewell']]
    [profile.online]
    verify = [['/site/nhc']]
    after_arrive = [['/site/welcome']]
    before_leave = [['/site/wipe']]
    [profile.spare]
    verify = [['/site/nhc']]
";
const LOAN_LENGTH: u32 = 400;
const LEND: (u32, Event) = (10, Lend("xyz", LOAN_LENGTH));
const OUTWARD: Range<u32> = 0..110;
const MIDWAY: Range<u32> = 190..350;
const HOMEWARD: Range<u32> = 400..590;
/// How long after the end of its loan a node may still be open there: a harmless outage of 40 s,
/// a call that waits 5 s for its end, and the 20 s until the next.
const PUNCTUAL: Span = Span::from_secs(65);

/// A site, what is asked of it, and what must come of that.
#[derive(Clone, Debug)]
pub struct Story {
    /// What it is called in reports.
    pub name: &'static str,
    /// The pieces of flurm.toml.
    pub flurm_toml: &'static [&'static str],
    /// What happens at which second.
    pub events: &'static [(u32, Event)],
    /// The places that the node is open in, in order. The first is its home.
    pub route: &'static [&'static str],
    /// The seconds of the move that this story is about.
    pub focus: Range<u32>,
    /// Whether each cluster has its own `SlurmdPort`.
    pub own_ports: bool,
    /// Whether the node has a line in the slurm.conf of its home.
    pub is_static: bool,
    /// Whether it keeps nothing over a reboot, but for a scratch disk.
    pub is_diskless: bool,
    /// Whether `ReturnToService` is 2, which opens a rebooted node, rather than 0.
    pub returns_to_service: bool,
    /// Whether the clusters have a health check and power saving. No node ever falls ill or asleep.
    pub is_managed: bool,
    /// From the start of a reboot to the first check. A short one lies within Slurm's save window.
    pub boot_time: Span,
    /// Whether the node must take just this route, and on time. Some faults rightly prevent that.
    pub strict: bool,
}

impl Story {
    /// The way out.
    pub const LOAN: Self = Self {
        name: "loan",
        flurm_toml: &[AGENT, PROFILES],
        events: &[LEND],
        route: &["main", "xyz", "main"],
        focus: OUTWARD,
        own_ports: false,
        is_static: false,
        is_diskless: false,
        returns_to_service: true,
        is_managed: false,
        boot_time: Span::from_secs(2),
        strict: true,
    };
    /// The way back.
    pub const RETURN: Self = Self { name: "return", focus: HOMEWARD, ..Self::LOAN };
    /// With clusters.ini alone, in effect.
    pub const PLAIN: Self = Self { name: "plain_loan", flurm_toml: &[AGENT], ..Self::LOAN };
    /// For good.
    pub const PERMANENT: Self = Self {
        name: "permanent",
        events: &[(10, Move("xyz"))],
        route: &["main", "xyz"],
        returns_to_service: false,
        ..Self::LOAN
    };
    /// From one feature of a cluster to another.
    pub const INSIDE: Self = Self {
        name: "inside_one_cluster",
        route: &["beamline1", "xyz", "beamline1"],
        ..Self::LOAN
    };
    /// From the borrower to a third cluster.
    pub const LENT_ON: Self = Self {
        name: "lent_on",
        events: &[LEND, (200, Lend("overflow", LOAN_LENGTH))],
        route: &["main", "xyz", "overflow", "main"],
        focus: MIDWAY,
        ..Self::LOAN
    };
    /// With no reboot.
    pub const LIVE: Self = Self {
        name: "live_switch",
        flurm_toml: &[AGENT, "live_switch = true", PROFILES],
        ..Self::LOAN
    };
    /// The borrower keeps the node.
    pub const NEW_TERMS: Self = Self {
        name: "new_terms",
        events: &[LEND, (200, Keep)],
        route: &["main", "xyz"],
        focus: MIDWAY,
        ..Self::LOAN
    };
    /// The node fails `verify` at the borrower, and goes back.
    pub const RETREAT: Self = Self {
        name: "retreat",
        flurm_toml: &[AGENT, "arrival_timeout = '15s'", PROFILES],
        events: &[(1, Unfit("xyz")), LEND],
        route: &["main"],
        ..Self::LOAN
    };
    /// The borrower's controller is down, and an administrator sends the node home.
    pub const FORCED: Self = Self {
        name: "forced_return",
        events: &[LEND, (195, Outage(Online, 150)), (200, ForceReturn)],
        focus: 199..400,
        strict: false,
        ..Self::LOAN
    };
    /// The borrower's controller is down at the end, but could not reach the node at home.
    pub const OWN_PORTS: Self = Self {
        name: "return_without_borrower",
        events: &[LEND, (400, Outage(Online, 100))],
        own_ports: true,
        ..Self::RETURN
    };
    /// The state file is damaged during the loan.
    pub const REBUILT: Self = Self {
        name: "rebuilt_state",
        events: &[LEND, (200, DamageState)],
        focus: 190..590,
        ..Self::LOAN
    };
    /// A node that the borrower has drained comes home with that drain.
    pub const DRAINED: Self = Self {
        name: "drained",
        events: &[LEND, (200, Drain(Online))],
        route: &["main", "xyz"],
        focus: 199..590,
        returns_to_service: false,
        strict: false,
        ..Self::LOAN
    };
    /// The site limits reboots, requeues jobs that are in the way, checks health and saves power.
    pub const POLICIES: Self = Self {
        name: "slot_and_requeue",
        flurm_toml: &[
            AGENT,
            PROFILES,
            "[policy.offline]\nmax_rebooting = 1\n[policy.xyz]\nrequeue_after = '2s'",
        ],
        is_managed: true,
        returns_to_service: false,
        ..Self::LOAN
    };

    /// The node has a port for its visit, on the releases that allow one.
    pub const VISIT_PORT: Self = Self {
        name: "visit_port",
        flurm_toml: &[AGENT, "visit_port = 7000", PROFILES],
        ..Self::LENT_ON
    };
    /// A static node goes out, and its home is restarted meanwhile.
    pub const STATIC: Self = Self {
        name: "static_loan",
        events: &[LEND, (200, Outage(Offline, 3))],
        own_ports: true,
        is_static: true,
        returns_to_service: false,
        ..Self::LOAN
    };
    /// It comes back.
    pub const STATIC_RETURN: Self = Self { name: "static_return", focus: 190..590, ..Self::STATIC };
    /// A diskless node goes out.
    pub const DISKLESS: Self = Self { name: "diskless_loan", is_diskless: true, ..Self::LOAN };
    /// It comes back.
    pub const DISKLESS_RETURN: Self =
        Self { name: "diskless_return", is_diskless: true, focus: 350..590, ..Self::LOAN };
    /// It is lent on.
    pub const DISKLESS_LENT_ON: Self =
        Self { name: "diskless_lent_on", is_diskless: true, ..Self::LENT_ON };
    /// It stays in its cluster.
    pub const DISKLESS_INSIDE: Self =
        Self { name: "diskless_inside", is_diskless: true, focus: 0..590, ..Self::INSIDE };
    /// It fails at the borrower.
    pub const DISKLESS_RETREAT: Self =
        Self { name: "diskless_retreat", is_diskless: true, ..Self::RETREAT };
    /// It comes home with the borrower's drain.
    pub const DISKLESS_DRAINED: Self =
        Self { name: "diskless_drained", is_diskless: true, ..Self::DRAINED };
    /// It meets every policy.
    pub const DISKLESS_POLICIES: Self =
        Self { name: "diskless_policies", is_diskless: true, ..Self::POLICIES };
    /// A node that is static and diskless goes home while its borrower is down.
    pub const STATIC_DISKLESS: Self = Self {
        name: "static_diskless",
        events: &[LEND, (200, Outage(Offline, 3)), (400, Outage(Online, 100))],
        is_diskless: true,
        focus: 0..590,
        strict: false,
        ..Self::STATIC
    };

    /// Every story.
    pub const ALL: [Self; 25] = [
        Self::LOAN,
        Self::RETURN,
        Self::PLAIN,
        Self::PERMANENT,
        Self::INSIDE,
        Self::LENT_ON,
        Self::LIVE,
        Self::NEW_TERMS,
        Self::RETREAT,
        Self::FORCED,
        Self::OWN_PORTS,
        Self::REBUILT,
        Self::DRAINED,
        Self::POLICIES,
        Self::VISIT_PORT,
        Self::STATIC,
        Self::STATIC_RETURN,
        Self::DISKLESS,
        Self::DISKLESS_RETURN,
        Self::DISKLESS_LENT_ON,
        Self::DISKLESS_INSIDE,
        Self::DISKLESS_RETREAT,
        Self::DISKLESS_DRAINED,
        Self::DISKLESS_POLICIES,
        Self::STATIC_DISKLESS,
    ];

    pub(crate) fn wipes_disks(&self) -> bool {
        self.flurm_toml.contains(&PROFILES)
    }

    pub(crate) fn may_requeue(&self) -> bool {
        self.flurm_toml.iter().any(|piece| piece.contains("requeue_after"))
    }

    /// Whether a node that has come to rest got there as it should.
    pub(crate) fn judge(&self, ledger: &Ledger) -> Result<(), String> {
        if !self.strict {
            return Ok(());
        }
        let route: Vec<_> = ledger.route.iter().map(Feature::as_str).collect();
        if route != self.route {
            return Err(format!("the node's route was {route:?}"));
        }
        match ledger.due_back.zip(ledger.last_lent).filter(|_| ledger.given_to.is_empty()) {
            Some((due, left)) if left + PUNCTUAL < due || due + PUNCTUAL < left => {
                Err(format!("the loan was to end at {due}, and ended at {left}"))
            }
            _ => Ok(()),
        }
    }
}
