//! `flurm-reserve list`

use flurm_site::report::LoanList;
use flurm_site::{Zone, hostlist, printable};

use super::table::{Table, phase_cell};

pub(crate) fn loans(list: &LoanList, zone: &Zone) -> String {
    if list.loans.is_empty() {
        let seen = if list.gaps.is_empty() { "" } else { " that can be seen from here" };
        return format!("No loans{seen}");
    }
    let rows = list.loans.iter().map(|loan| {
        // Slurm may begin the triggers of one booking a second apart.
        let minute = loan.start.epoch() / 60;
        let end = loan.end.map_or("never".into(), |end| zone.show(end));
        let by = loan.requester.as_deref().map_or("-".into(), printable);
        let key = (minute, printable(&loan.booking), loan.phase, &loan.to);
        let notes =
            Vec::from_iter(loan.reason.iter().flatten().chain(&loan.note).map(String::as_str));
        let trouble = (loan.alert.flatten(), notes.join("; "));
        ((key, zone.show(loan.start), end, by, trouble), &loan.node)
    });
    let mut table = Table::new(["BOOKING", "NODES", "TO", "PHASE", "START", "END", "BY", "NOTE"]);
    for (row, nodes) in hostlist::fold_by(rows) {
        let ((_, booking, phase, to), start, end, by, (alert, note)) = row;
        let phase = phase_cell(phase, alert);
        table.push([booking, nodes, to.to_string(), phase, start, end, by, note], alert.is_some());
    }
    table.to_string()
}
