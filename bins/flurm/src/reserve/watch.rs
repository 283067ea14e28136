//! Waits for nodes, and shows how they get on.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use flurm_core::fleet::{Fleet, Goal, Progress};
use flurm_core::{NodeName, hostlist};
use serde_json::{Value, json};

use super::Session;
use crate::exit::{Failure, Outcome, remark, say};
use crate::fleet::by_hostlist;

/// Each look reads every node of every cluster, so a long wait looks less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const PAUSES_PER_ELAPSED: u32 = 20;

#[derive(Clone, Default)]
pub(super) struct Standings(BTreeMap<NodeName, Progress>);

impl Standings {
    fn is_settled(&self) -> bool {
        self.0.values().all(|progress| !matches!(progress, Progress::Pending(_)))
    }

    /// One line for the nodes that share a text, leaving out those that stand as in `before`.
    fn lines(&self, before: &Self) -> Vec<String> {
        let news = self.0.iter().filter(|(node, progress)| before.0.get(node) != Some(progress));
        let groups = by_hostlist(news.map(|(node, progress)| (parts(progress).1, node)));
        groups.into_iter().map(|(text, nodes)| format!("{nodes}: {text}")).collect()
    }

    pub(super) fn verdict(&self) -> Outcome {
        let mut behind = self.clone();
        behind.0.retain(|_, progress| !is_reached(progress));
        if behind.0.is_empty() {
            return Ok(());
        }
        let how = if self.is_settled() { "did not get there" } else { "did not get there in time" };
        let lines = behind.lines(&Self::default()).join("\n  ");
        Err(Failure::failed(format!(
            "{} {how}: see flurm-status --all\n  {lines}",
            hostlist::fold(behind.0.keys())
        )))
    }

    pub(super) fn json(&self) -> Value {
        let object = |(node, progress)| {
            let (state, detail) = parts(progress);
            json!({ "node": node, "state": state, "detail": detail })
        };
        self.0.iter().map(object).collect()
    }
}

fn is_reached(progress: &Progress) -> bool {
    matches!(progress, Progress::Reached(_))
}

fn parts(progress: &Progress) -> (&'static str, &str) {
    match progress {
        Progress::Reached(text) => ("reached", text),
        Progress::Pending(text) => ("pending", text),
        Progress::Stuck(text) => ("stuck", text),
    }
}

impl Session<'_> {
    pub(super) fn watch(&self, goals: &[Goal]) -> Outcome<Standings> {
        let began = Instant::now();
        let patience = if self.options.dry_run {
            Some(Duration::ZERO)
        } else {
            self.options.timeout.map(Duration::from)
        };
        let mut screen = Screen::new(self.options.json);
        let (mut standings, mut was_settled) = (Standings::default(), goals.is_empty());
        if was_settled {
            return Ok(standings);
        }
        loop {
            let before = standings.clone();
            let is_open = |it: &&Goal| !before.0.get(it.node()).is_some_and(is_reached);
            standings.0.extend(self.look(&Vec::from_iter(goals.iter().filter(is_open))));
            screen.show(&standings, &before)?;
            let left = patience.map_or(LONGEST_PAUSE, |it| it.saturating_sub(began.elapsed()));
            if standings.verdict().is_ok()
                || (was_settled && standings.is_settled())
                || left.is_zero()
            {
                return Ok(standings);
            }
            was_settled = standings.is_settled();
            let pause = (began.elapsed() / PAUSES_PER_ELAPSED).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            std::thread::sleep(pause.min(left));
        }
    }

    /// Only a look at the whole fleet can tell that a job could start, but it takes more calls.
    fn look(&self, goals: &[&Goal]) -> Vec<(NodeName, Progress)> {
        let judge = |fleet: Fleet<'_>| -> Vec<_> {
            goals.iter().map(|goal| (goal.node().clone(), goal.progress(&fleet))).collect()
        };
        let first = judge(self.desk.glance());
        if first.iter().any(|(_, it)| is_reached(it)) { judge(self.desk.fleet()) } else { first }
    }
}

enum Screen {
    /// Redraws this many lines in place.
    Terminal(usize),
    Lines,
    /// Standard output is kept for JSON.
    Remarks,
}

impl Screen {
    fn new(json: bool) -> Self {
        let can_redraw = std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        match json {
            true => Self::Remarks,
            false if can_redraw && io::stdout().is_terminal() => Self::Terminal(0),
            false => Self::Lines,
        }
    }

    fn show(&mut self, now: &Standings, before: &Standings) -> Outcome {
        let news = now.lines(before);
        match self {
            Self::Terminal(drawn) if !news.is_empty() => {
                redraw(drawn, now.lines(&Standings::default()))
            }
            Self::Terminal(_) => {}
            Self::Lines => news.iter().try_for_each(say)?,
            Self::Remarks => news.iter().for_each(remark),
        }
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
