//! `flurm-reserve balance` and `usage`: the core's pass, with its log, its hook and its metrics.

mod hook;
mod log;
mod metrics;

use std::ops::Range;

use flurm_core::balance::{Pass, Stay, Stays};
use flurm_core::{Span, Timestamp};
use log::EventLog;

use crate::bookings::Bookings;
use crate::error::Result;
use crate::site::Site;
use crate::warning::Warning;

const LATE_PASS: Span = Span::from_secs(300);

impl Bookings<'_> {
    /// Heals bookings, follows the queues, logs what has happened, and tells the site's hook.
    ///
    /// Only an administrator may. It waits for any other pass on this host to end.
    pub fn balance(&self, mut warn: impl FnMut(Warning)) -> Result<Pass<'_>> {
        let site = self.site;
        self.desk().check_may_balance()?;
        let mut log = EventLog::lock(site)?;
        let mut ledger = log.ledger(&mut warn)?;
        let pass = self.changing(|desk| desk.balance(&mut ledger), |pass| &pass.plan)?;
        log.append(&pass.entries)?;
        hook::tell(site, &mut log, &mut ledger, &mut warn)?;
        log.touch().and(log.save(&ledger)).unwrap_or_else(|error| warn(Warning::NotSaved(error)));
        metrics::write(&pass, &ledger).unwrap_or_else(|error| warn(Warning::NotSaved(error)));
        Ok(pass)
    }

    /// What [`Bookings::balance`] would do and log.
    pub fn plan_balance(&self, mut warn: impl FnMut(Warning)) -> Result<Pass<'_>> {
        self.desk().check_may_balance()?;
        let ledger = EventLog::open(self.site)?.map(|mut log| log.ledger(&mut warn)).transpose()?;
        Ok(self.desk().plan_balance(&ledger.unwrap_or_default())?)
    }
}

impl Site {
    /// Each node's time on loan in a period, from the log that `balance` keeps on this host.
    pub fn stays(
        &self,
        period: Range<Timestamp>,
        mut warn: impl FnMut(Warning),
    ) -> Result<Vec<Stay>> {
        let mut log = EventLog::open(self)?.ok_or_else(|| log::missing(self))?;
        // A node that was lent at the last pass may have gone home long ago.
        let (last_pass, interval) = (log.last_pass()?, self.config.balance().interval);
        let (end, known_until) = (period.end.min(self.now()), last_pass + interval + LATE_PASS);
        if end > known_until {
            warn(Warning::NoRecentPass(self.zone.at(last_pass)));
        }
        let mut stays = Stays::new(period.start..if end > known_until { last_pass } else { end });
        log.replay(0, |entry| stays.apply(entry), &mut warn)?;
        Ok(stays.finish(&self.config, &self.slurm, |error| warn(Warning::NoAccounting(error))))
    }
}
