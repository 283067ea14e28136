//! The commands that look ahead and back: `free`, `balance` and `usage`.

use flurm_site::balance::{Grouping, UsageRow};
use flurm_site::booking::BookingError;
use flurm_site::report::{BalanceReport, FreeReport, UsageReport};
use flurm_site::{Error, calendar, hostlist};

use super::cli::{By, Free, Usage};
use super::{Session, input};
use crate::exit::{Failure, Outcome, remark, say, say_json, say_whole, warn};
use crate::show;

impl Session<'_> {
    pub(super) fn free(&self, free: &Free) -> Outcome {
        let request = input::free_request(self.site, free)?;
        let found = match free.count {
            Some(_) => self.bookings.next_free(&request),
            None => self.bookings.most_free(&request),
        };
        let found = found.map_err(|error| match error {
            Error::Booking(BookingError::Refused(why)) => Failure::failed(why.without_outcome()),
            other => other.into(),
        })?;
        found.warnings.iter().for_each(warn);
        if self.options.json {
            return say_json(&FreeReport::new(&found));
        }
        let zone = self.site.zone();
        let end = found.end.map(|end| format!(" until {}", zone.show(end))).unwrap_or_default();
        let (count, start) = (found.nodes.len(), zone.show(found.start));
        let nodes = if count == 0 { "none".into() } else { hostlist::fold(&found.nodes) };
        say(format_args!("{count} free for {} from {start}{end}: {nodes}", request.to))?;
        found
            .limit
            .iter()
            .map(|limit| limit.without_outcome())
            .for_each(|it| remark(format_args!("No more: {it}")));
        Ok(())
    }

    pub(super) fn balance(&self) -> Outcome {
        let dry_run = self.options.dry_run;
        // The process ends next, and freeing a large fleet takes a tenth of an idle pass.
        let pass = std::mem::ManuallyDrop::new(match dry_run {
            true => self.bookings.plan_balance(warn)?,
            false => self.bookings.balance(warn)?,
        });
        if pass.fleet.is_blind() {
            return Err(Error::NoClusterAnswers(pass.fleet.gaps().to_vec()).into());
        }
        pass.fleet.gaps().iter().for_each(warn);
        pass.plan.warnings.iter().for_each(warn);
        let printed = match self.options.json {
            true => say_json(&BalanceReport::new(&pass, dry_run)),
            false => pass.events().try_for_each(|event| say(&event.text)),
        };
        if dry_run && !self.options.json {
            self.describe_writes(&pass.plan)?;
        }
        // The verdict comes first, because a closed pipe counts as success.
        match Vec::from_iter(pass.failures.iter().map(ToString::to_string)) {
            failures if failures.is_empty() => printed,
            failures => Err(Failure::failed(failures.join("\n  "))),
        }
    }

    pub(super) fn usage(&self, usage: &Usage) -> Outcome {
        let period = input::past_period(self.site, usage)?;
        let mut stays = self.site.stays(period.clone(), warn)?;
        if let Some(feature) = &usage.feature {
            let feature = self.site.config().find_place(feature)?.feature;
            stays.retain(|stay| stay.booking.feature == *feature);
        }
        let grouping = |by: &By| match by {
            By::Feature => Grouping::Feature,
            By::Booking => Grouping::Booking,
            By::Requester => Grouping::Requester,
        };
        let by = Vec::from_iter(usage.by.iter().map(grouping));
        let rows = UsageRow::of(&stays, &by);
        match (self.options.json, usage.csv) {
            (true, _) => say_json(&UsageReport::new(period, rows)),
            (_, true) => say_whole(&calendar::usage_csv(&rows)),
            _ => say(show::usage(&rows, &UsageRow::of(&stays, &[]), &by)),
        }
    }
}
