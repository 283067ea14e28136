//! Columns of text.

use std::fmt;

use anstyle::{AnsiColor, Style};
use flurm_site::fleet::{Alert, LoanPhase};

const ALARMING: Style = AnsiColor::Red.on_default().bold();

pub(super) struct Table<const N: usize> {
    rows: Vec<([String; N], Style)>,
}

impl<const N: usize> Table<N> {
    pub(super) fn new(heads: [&str; N]) -> Self {
        Self { rows: vec![(heads.map(str::to_owned), Style::new().bold())] }
    }

    pub(super) fn push(&mut self, cells: [String; N], is_alarming: bool) {
        self.rows.push((cells, if is_alarming { ALARMING } else { Style::new() }));
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width =
            |column: usize| self.rows.iter().map(|(cells, _)| cells[column].chars().count()).max();
        let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
        let lines = self.rows.iter().map(|(cells, style)| {
            let line: String = cells
                .iter()
                .zip(widths)
                .filter(|(_, width)| *width > 0)
                .map(|(cell, width)| format!("{cell:width$}  "))
                .collect();
            format!("{style}{}{style:#}", line.trim_end())
        });
        formatter.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

/// The phase, or else the alert in capitals, so that it stands out without colour too.
pub(super) fn phase_cell(phase: LoanPhase, alert: Option<Alert>) -> String {
    alert.map_or(phase.to_string(), |alert| alert.to_string().to_uppercase())
}
