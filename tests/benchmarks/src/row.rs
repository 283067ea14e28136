//! One line of the table.

use std::fmt;

use serde::Serialize;

/// Measurements of one thing.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Samples {
    /// Such as `s` or `MiB`.
    pub unit: &'static str,
    /// The middle one.
    pub median: f64,
    /// All of them, least first.
    pub values: Vec<f64>,
    /// Where measuring was given up. A value this large stands for any larger one.
    pub limit: Option<f64>,
}

impl Samples {
    /// # Panics
    /// If there are no values.
    pub fn new(unit: &'static str, mut values: Vec<f64>) -> Self {
        assert!(!values.is_empty(), "a benchmark measured nothing");
        values.sort_by(f64::total_cmp);
        let median = f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2]);
        Self { unit, median, values, limit: None }
    }

    /// Times in seconds.
    pub fn seconds(values: Vec<f64>) -> Self {
        Self::new("s", values)
    }

    /// Times in seconds, of which those that are missing were not over within `limit`.
    pub fn seconds_within(limit: f64, values: Vec<Option<f64>>) -> Self {
        let values = values.into_iter().map(|value| value.unwrap_or(limit)).collect();
        Self { limit: Some(limit), ..Self::seconds(values) }
    }

    pub(crate) fn text(&self, value: f64) -> String {
        match self.limit.filter(|&limit| value >= limit) {
            Some(limit) => format!("over {}", short(limit)),
            None => short(value),
        }
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.text(self.median), self.unit)?;
        match self.values.as_slice() {
            [least, .., most] if least < most => {
                let (least, most) = (self.text(*least), self.text(*most));
                write!(f, " ({least} to {most}, n={})", self.values.len())
            }
            [_] => Ok(()),
            same => write!(f, " (n={})", same.len()),
        }
    }
}

/// Three significant digits, without trailing zeroes.
fn short(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().take_while(|limit| value < **limit).count();
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// What Flurm's median is held to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// No more than this, in its own unit.
    AtMost(f64),
    /// No more than this many times the other's.
    TimesAtMost(f64),
    /// No more than this above the other's, in their unit.
    AtMostMore(f64),
    /// The other's is at least this many times as much.
    TimesFaster(f64),
    /// The row only gives context.
    None,
}

/// Flurm's figure for one kind of work, and maybe that of an alternative from the same run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    pub(crate) work: String,
    pub(crate) flurm: Samples,
    pub(crate) beside: Option<String>,
    pub(crate) other: Option<Samples>,
    ratio: Option<f64>,
    /// Where the ratio of another run would lie, 19 times in 20.
    interval: Option<(f64, f64)>,
    target: Target,
    holds: Option<bool>,
}

impl Row {
    /// A figure that stands alone.
    pub fn alone(work: impl Into<String>, flurm: Samples, target: Target) -> Self {
        Self::new(work.into(), flurm, None, target)
    }

    /// A figure beside that of a named alternative.
    pub fn beside(
        work: impl Into<String>,
        flurm: Samples,
        (name, other): (&str, Samples),
        target: Target,
    ) -> Self {
        Self::new(work.into(), flurm, Some((name.to_owned(), other)), target)
    }

    fn new(work: String, flurm: Samples, other: Option<(String, Samples)>, target: Target) -> Self {
        let (beside, other) = other.unzip();
        let ratio = other.as_ref().map(|it| flurm.median / it.median).filter(|it| it.is_finite());
        let holds = match target {
            Target::AtMost(limit) => Some(flurm.median <= limit),
            Target::TimesAtMost(limit) => Some(ratio.is_some_and(|ratio| ratio <= limit)),
            Target::TimesFaster(factor) => Some(ratio.is_some_and(|ratio| ratio * factor <= 1.0)),
            Target::AtMostMore(more) => {
                Some(other.as_ref().is_some_and(|it| flurm.median <= it.median + more))
            }
            Target::None => None,
        };
        let interval =
            other.as_ref().filter(|_| ratio.is_some()).and_then(|it| interval(&flurm, it));
        Self { work, flurm, beside, other, ratio, interval, target, holds }
    }

    fn cells(&self) -> [String; 6] {
        let target = match self.target {
            Target::AtMost(limit) => format!("at most {limit} {}", self.flurm.unit),
            Target::TimesAtMost(limit) => format!("at most {limit} times"),
            Target::TimesFaster(factor) => format!("{factor} times faster"),
            Target::AtMostMore(more) => format!("at most {more} {} more", self.flurm.unit),
            Target::None => String::new(),
        };
        let interval =
            self.interval.map(|(low, high)| format!(" ({} to {})", short(low), short(high)));
        let other = self.beside.as_ref().zip(self.other.as_ref());
        [
            self.work.clone(),
            self.flurm.to_string(),
            other.map(|(name, samples)| format!("{name}: {samples}")).unwrap_or_default(),
            self.ratio.map(short).unwrap_or_default() + &interval.unwrap_or_default(),
            target,
            self.holds.map_or("", |holds| if holds { "met" } else { "**missed**" }).to_owned(),
        ]
    }
}

/// The 95% interval of the ratio of two medians, by drawing from the samples again and again.
fn interval(ours: &Samples, theirs: &Samples) -> Option<(f64, f64)> {
    const DRAWS: usize = 2000;
    if ours.values.len().min(theirs.values.len()) < 3 {
        return None;
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut median = |of: &Samples| {
        let drawn = of.values.iter().map(|_| of.values[random.usize(..of.values.len())]);
        Samples::new(of.unit, drawn.collect()).median
    };
    let ratios = Samples::new("", (0..DRAWS).map(|_| median(ours) / median(theirs)).collect());
    Some((ratios.values[DRAWS / 40], ratios.values[DRAWS - DRAWS / 40]))
}

/// The rows as Markdown.
pub fn table(rows: &[Row]) -> String {
    let head = "| work | Flurm | beside | ratio | target | |\n|---|---|---|---|---|---|\n";
    rows.iter().fold(head.to_owned(), |text, row| text + "| " + &row.cells().join(" | ") + " |\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_that_was_given_up_is_not_shown_as_a_time() {
        let samples = Samples::seconds_within(400.0, vec![None, Some(130.0), None]);
        assert_eq!(samples.to_string(), "over 400 s (130 to over 400, n=3)");
    }

    #[test]
    fn the_interval_narrows_with_more_runs() {
        let width = |runs: u32| {
            let spread =
                || Samples::seconds((0..runs).map(|it| f64::from(10 + it * 10 / runs)).collect());
            let (low, high) = interval(&spread(), &spread()).unwrap();
            assert!(low < 1.0 && 1.0 < high);
            high - low
        };
        assert!(width(100) < width(5) / 2.0);
    }

    #[test]
    fn a_miss_is_shown_as_a_miss() {
        let row = |target| {
            let (ours, theirs) = (vec![9.0, 2.0, 4.0, 100.0], vec![2.6]);
            Row::beside("work", Samples::seconds(ours), ("floor", Samples::seconds(theirs)), target)
        };
        let line = "| work | 6.5 s (2 to 100, n=4) | floor: 2.6 s | 2.5 | at most 2 times | **missed** |\n";
        assert!(table(&[row(Target::TimesAtMost(2.0))]).ends_with(line));
        assert_eq!(row(Target::AtMost(6.5)).holds, Some(true));
        assert_eq!(row(Target::TimesFaster(1.0)).holds, Some(false));
    }
}
