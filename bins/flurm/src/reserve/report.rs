//! What `flurm-reserve` prints.

use flurm_core::booking::{self, Plan, Selection};
use flurm_core::fleet::{Loan, Phase};
use flurm_core::printable;
use serde_json::json;

use super::Session;
use super::watch::Standings;
use crate::exit::{Outcome, remark, say, say_json, warn};
use crate::fleet::{Table, by_hostlist, check_sight, json, phase_cell};

impl Session<'_> {
    /// Says what was done, or would be, and waits for its effect if asked to.
    pub(super) fn report(&self, plan: &Plan, wait: bool) -> Outcome {
        let options = &self.options;
        if !options.json {
            self.describe(plan)?;
        }
        plan.warnings.iter().for_each(warn);
        let standings = wait.then(|| self.watch(&plan.goals)).transpose()?;
        if options.json {
            let loans = plan.loans.iter().map(|(loan, outcome)| {
                let mut object = json::loan(self.config, loan);
                object["outcome"] = json!(outcome);
                object
            });
            say_json(&json!({
                "dry_run": options.dry_run,
                "loans": loans.collect::<Vec<_>>(),
                "warnings": plan.warnings,
                "wait": standings.as_ref().map(Standings::json),
            }))?;
        }
        standings.map_or(Ok(()), |standings| standings.verdict())
    }

    fn describe(&self, plan: &Plan) -> Outcome {
        if plan.loans.is_empty() {
            return say("Nothing to do");
        }
        let summary = self.summary(plan);
        if self.options.dry_run {
            summary.iter().try_for_each(say)?;
            plan.changes().try_for_each(|(cluster, change)| {
                say(format_args!("Would {change} in {cluster}"))
            })?;
            return say("Nothing was changed (--dry-run)");
        }
        if plan.loans.iter().any(|(_, outcome)| *outcome != booking::Outcome::Booked) {
            return summary.iter().try_for_each(say);
        }
        // Scripts read these lines, so the rest goes to standard error.
        plan.reservations().try_for_each(|name| say(format_args!("Reservation {name} created")))?;
        summary.iter().for_each(remark);
        Ok(())
    }

    pub(super) fn summary(&self, plan: &Plan) -> Vec<String> {
        let sentence = |loan: &Loan, outcome| {
            let (to, start) = (&loan.to, self.zone.show(loan.start));
            let end =
                loan.end.map_or("for good".into(), |end| format!("until {}", self.zone.show(end)));
            match outcome {
                booking::Outcome::Booked => format!("booked for {to} from {start} {end}"),
                booking::Outcome::Extended => format!("extended for {to} {end}"),
                booking::Outcome::Returning => format!("returning from {to}"),
                booking::Outcome::Cancelled => format!("cancelled for {to} from {start}"),
                booking::Outcome::Kept => format!("kept in {to} for good"),
                _ => format!("left as it is, with {to} {end}"),
            }
        };
        let mood = if self.options.dry_run { "would be " } else { "" };
        let sentences =
            plan.loans.iter().map(|(loan, outcome)| (sentence(loan, *outcome), &loan.node));
        by_hostlist(sentences)
            .into_iter()
            .map(|(what, nodes)| format!("{nodes}: {mood}{what}"))
            .collect()
    }

    pub(super) fn report_wait(&self, standings: &Standings) -> Outcome {
        if self.options.json { say_json(&json!({ "wait": standings.json() })) } else { Ok(()) }
    }

    pub(super) fn list(&self, selection: &Selection) -> Outcome {
        let fleet = self.desk.fleet();
        check_sight(&fleet)?;
        let loans: Vec<_> = fleet.loans().filter(|loan| selection.matches(loan)).collect();
        let trouble = |loan: &Loan| {
            let node = fleet.node(&loan.node);
            node.map_or((None, None), |node| (node.alert, node.reason.as_deref()))
        };
        if self.options.json {
            let loans = loans.iter().map(|loan| {
                let (mut object, (alert, reason)) = (json::loan(self.config, loan), trouble(loan));
                (object["alert"], object["reason"]) = (json!(alert), json!(reason));
                object
            });
            let loans: Vec<_> = loans.collect();
            return say_json(&json!({ "loans": loans, "gaps": json::gaps(&fleet) }));
        }
        if loans.is_empty() {
            return say(if fleet.gaps().is_empty() {
                "No loans"
            } else {
                "No loans that can be seen from here"
            });
        }
        // Slurm may begin the triggers of one booking a second apart.
        let minute = |loan: &Loan| loan.start.epoch() / 60;
        let rows = loans.iter().map(|loan| {
            let end = loan.end.map_or("never".into(), |end| self.zone.show(end));
            let by = loan.requester().as_deref().map_or("-".into(), printable);
            let key: (_, _, Phase, _) =
                (minute(loan), printable(loan.booking()), loan.phase, &loan.to);
            ((key, self.zone.show(loan.start), end, by, trouble(loan)), &loan.node)
        });
        let mut table =
            Table::new(["BOOKING", "NODES", "TO", "PHASE", "START", "END", "BY", "NOTE"]);
        for (((_, booking, phase, to), start, end, by, (alert, note)), nodes) in by_hostlist(rows) {
            let (phase, note) = (phase_cell(phase, alert), note.unwrap_or_default().to_owned());
            let cells = [booking, nodes, to.to_string(), phase, start, end, by, note];
            table.push(cells, alert.is_some());
        }
        say(table)
    }
}
