//! A plan in words.

use super::plan::{BookingChange, Outcome, Plan};
use crate::fleet::{Booking, Loan};
use crate::{Timestamp, Zone, hostlist, printable};

impl BookingChange {
    /// The booking's name.
    pub fn name(&self) -> &str {
        self.after.as_ref().or(self.before.as_ref()).map_or("", Booking::name)
    }

    /// `add`, `change` or `cancel`
    pub fn action(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "add",
            (_, None) => "cancel",
            _ => "change",
        }
    }

    /// The booking's terms, or those of them that change, each with what it was.
    pub fn summary(&self, zone: &Zone) -> String {
        let terms = |booking: &Booking| {
            [
                hostlist::fold(booking.nodes()),
                format!("for {}", booking.to()),
                format!("from {}", zone.show(booking.start())),
                ending(booking.end(), zone),
            ]
        };
        let Some((before, after)) = self.before.as_ref().zip(self.after.as_ref()) else {
            return self.before.iter().chain(&self.after).map(|it| terms(it).join(" ")).collect();
        };
        let pairs = terms(before).into_iter().zip(terms(after)).filter(|(old, new)| old != new);
        let mut changes: Vec<_> = pairs.map(|(old, new)| format!("{new} (was {old})")).collect();
        if before.note() != after.note() {
            let noted = |note: String| format!("note '{}'", printable(&note));
            changes.push(after.note().map_or("no note".into(), noted));
        }
        if changes.is_empty() { terms(after).join(" ") } else { changes.join(", ") }
    }
}

impl Plan {
    /// What becomes of the loans, such as `booked for beamline1 from ...`, each with its hostlist.
    pub fn summary(&self, zone: &Zone) -> Vec<(String, String)> {
        let sentence = |loan: &Loan, outcome| {
            let (to, start, end) = (&loan.to, zone.show(loan.start), ending(loan.end, zone));
            match outcome {
                Outcome::Booked => format!("booked for {to} from {start} {end}"),
                Outcome::Extended => format!("extended for {to} {end}"),
                Outcome::Shortened => format!("shortened for {to} {end}"),
                Outcome::Returning => format!("returning from {to}"),
                Outcome::Cancelled => format!("cancelled for {to} from {start}"),
                Outcome::Kept => format!("kept in {to} for good"),
                Outcome::Unchanged => format!("left as it is, with {to} {end}"),
            }
        };
        hostlist::fold_by(self.loans.iter().map(|(it, outcome)| (sentence(it, *outcome), &it.node)))
    }
}

fn ending(end: Option<Timestamp>, zone: &Zone) -> String {
    end.map_or("for good".into(), |end| format!("until {}", zone.show(end)))
}
