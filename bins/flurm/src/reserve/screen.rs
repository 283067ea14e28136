//! Shows how a wait for nodes gets on.

use std::io::{self, IsTerminal, Write};

use flurm_site::Standings;

use crate::exit::{Outcome, remark, say};

pub(super) struct Screen {
    mode: Mode,
    shown: Standings,
}

enum Mode {
    /// Redraws this many lines in place.
    Terminal(usize),
    Lines,
    /// Standard output is kept for JSON.
    Remarks,
}

impl Screen {
    pub(super) fn new(json: bool) -> Self {
        let can_redraw = std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let mode = match json {
            true => Mode::Remarks,
            false if can_redraw && io::stdout().is_terminal() => Mode::Terminal(0),
            false => Mode::Lines,
        };
        Self { mode, shown: Standings::default() }
    }

    pub(super) fn show(&mut self, standings: Standings) -> Outcome {
        let news = standings.changed_since(&self.shown).lines();
        match &mut self.mode {
            Mode::Terminal(drawn) if !news.is_empty() => redraw(drawn, standings.lines()),
            Mode::Terminal(_) => {}
            Mode::Lines => news.iter().try_for_each(say)?,
            Mode::Remarks => news.iter().for_each(remark),
        }
        self.shown = standings;
        Ok(())
    }
}

/// The cursor cannot go back over lines that wrapped or scrolled away, so none may.
fn redraw(drawn: &mut usize, mut lines: Vec<String>) {
    let size = rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .filter(|it| it.ws_col > 1 && it.ws_row > 1);
    let (columns, rows) =
        size.map_or((80, 24), |it| (usize::from(it.ws_col), usize::from(it.ws_row)));
    lines.truncate(rows - 1);
    let mut text = "\x1b[A".repeat(*drawn) + "\r\x1b[J";
    for line in &lines {
        text.extend(line.chars().take(columns - 1).chain(['\n']));
    }
    *drawn = lines.len();
    // A terminal that has gone also sends SIGHUP, which ends the wait.
    let _ = io::stdout().write_all(text.as_bytes());
}
