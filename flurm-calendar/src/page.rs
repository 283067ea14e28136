//! The fleet on one page, which needs no other file.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::Days;
use flurm_core::booking::Selection;
use flurm_core::fleet::{Fleet, LoanPhase, Node};
use flurm_core::{Feature, Span, Timestamp, hostlist};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::export::Entry;

/// As many as page.css has.
const COLOURS: usize = 8;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// A screen that nobody refreshes any more must not look current.
const WARN_WHEN_OLD: &str = "const old = document.getElementById('old');\
    old.hidden = Date.now() / 1000 - old.dataset.time < 600;";

/// The nodes that need a person, where each node is, and the loans of this many days from today.
pub fn page(fleet: &Fleet<'_>, days: u8) -> String {
    let (axis, now) = (Axis::new(fleet, days), fleet.zone().show(fleet.now()));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta http-equiv="refresh" content="60";
                title { "Flurm: nodes and loans" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header { h1 { "Nodes and loans" } p { (totals(fleet)) } time { (now) } }
                p #old .alarm hidden data-time=(fleet.now().epoch()) {
                    "This page has not been written since " (now) "."
                }
                (troubles(fleet))
                (timeline(fleet, &axis))
                (places(fleet))
                script { (PreEscaped(WARN_WHEN_OLD)) }
            }
        }
    };
    page.into_string()
}

fn totals(fleet: &Fleet<'_>) -> String {
    let count = |is_one: fn(&Node) -> bool| fleet.nodes().filter(|node| is_one(node)).count();
    let (lent, moving) =
        (count(|it| it.phase == LoanPhase::Lent), count(|it| it.heading.is_some()));
    format!("{} nodes · {lent} lent · {moving} moving", fleet.nodes().len())
}

fn troubles(fleet: &Fleet<'_>) -> Markup {
    let alerts = fleet.nodes().filter_map(|it| Some(((Reverse(it.alert?), &it.reason), &it.name)));
    html! {
        @for gap in fleet.gaps() { p .alarm { (gap) } }
        @for ((Reverse(alert), reason), nodes) in hostlist::fold_by(alerts) {
            p .alarm { b { (alert.to_string().to_uppercase()) " " (nodes) } " " (reason.as_deref().unwrap_or_default()) }
        }
    }
}

/// The days that are shown.
struct Axis {
    /// When each begins, and the last ends.
    midnights: Vec<Timestamp>,
    start: Timestamp,
    end: Timestamp,
}

impl Axis {
    fn new(fleet: &Fleet<'_>, days: u8) -> Self {
        let (zone, now) = (fleet.zone(), fleet.now());
        // Midnight itself may be skipped when the clocks change.
        let midnight = |day: u8| {
            let date = zone.local(now).date_naive() + Days::new(day.into());
            let noon = zone.parse(&format!("{date} 12:00"), now, now).unwrap_or(now);
            zone.parse(&date.to_string(), now, now).unwrap_or(noon - Span::from_secs(12 * 3600))
        };
        let last = days.max(1);
        Self {
            midnights: (0..=last).map(midnight).collect(),
            start: midnight(0),
            end: midnight(last),
        }
    }

    /// Where something from `start` to `end` is drawn, as a style.
    fn span(&self, start: Timestamp, end: Timestamp) -> String {
        let whole = f64::from((self.end - self.start).secs());
        let percent =
            |time: Timestamp| f64::from((time.min(self.end) - self.start).secs()) / whole * 100.0;
        format!("left:{:.3}%;width:{:.3}%", percent(start), percent(end) - percent(start))
    }
}

fn colour(fleet: &Fleet<'_>, feature: &Feature) -> String {
    let position = fleet.config().places().position(|place| place.feature == feature);
    format!("c{}", position.unwrap_or(0) % COLOURS)
}

fn timeline(fleet: &Fleet<'_>, axis: &Axis) -> Markup {
    let mut lanes = BTreeMap::<_, Vec<Vec<Entry<'_>>>>::new();
    for entry in
        Entry::all(fleet, &Selection::default()).into_iter().filter(|it| it.start < axis.end)
    {
        let lanes = lanes.entry(entry.to).or_default();
        let is_free = |lane: &&mut Vec<Entry<'_>>| {
            lane.last().and_then(|it| it.end).is_some_and(|end| end <= entry.start)
        };
        match lanes.iter_mut().find(is_free) {
            Some(lane) => lane.push(entry),
            None => lanes.push(vec![entry]),
        }
    }
    let days = || axis.midnights.iter().zip(&axis.midnights[1..]);
    let label = if axis.midnights.len() > 15 { "%-d" } else { "%a %-d %b" };
    html! {
        section {
            h2 { "Loans" small { "with their number of nodes · filled: under way · outlined: booked · red: a node needs a person" } }
            div .row { div {} div .days {
                @for (start, end) in days() {
                    span style=(axis.span(*start, *end)) { (fleet.zone().local(*start).format(label)) }
                }
            } }
            @if lanes.is_empty() { p { "No loans in these days." } }
            @for (feature, lanes) in &lanes {
                div .row .(colour(fleet, feature)) {
                    h3 { (feature) }
                    div .lanes {
                        @for (start, end) in days() { i .day style=(axis.span(*start, *end)) {} }
                        @for lane in lanes { div .lane { @for entry in lane { (bar(fleet, axis, entry)) } } }
                        i .now style=(axis.span(fleet.now(), fleet.now())) {}
                    }
                }
            }
        }
    }
}

fn bar(fleet: &Fleet<'_>, axis: &Axis, entry: &Entry<'_>) -> Markup {
    let zone = fleet.zone();
    let end = entry.end.map_or("for good".into(), |end| format!("until {}", zone.show(end)));
    let times = format!("from {} {end}", zone.show(entry.start));
    let details = [entry.name.clone(), entry.hosts(), times, entry.requester(), entry.note()];
    let is_under_way = entry.loans.iter().any(|loan| loan.phase != LoanPhase::Booked);
    let is_troubled =
        entry.loans.iter().any(|it| fleet.node(&it.node).is_some_and(|it| it.alert.is_some()));
    html! {
        div .bar .begun[is_under_way] .troubled[is_troubled] title=(details.join("\n").trim_end())
            style=(axis.span(entry.start, entry.end.unwrap_or(axis.end))) {
            b { (entry.loans.len()) } " " (entry.name) " " span { (entry.note()) }
        }
    }
}

fn places(fleet: &Fleet<'_>) -> Markup {
    let mut nodes_at = BTreeMap::<_, Vec<_>>::new();
    for node in fleet.nodes() {
        nodes_at.entry(node.place.as_ref().or(node.heading.as_ref())).or_default().push(node);
    }
    nodes_at
        .values_mut()
        .for_each(|nodes| nodes.sort_by_key(|it| (it.name.as_str().len(), &it.name)));
    html! {
        section {
            h2 { "Nodes now" small { "pale: at home · filled: lent · striped: moving · ! needs a person" } }
            @for (place, nodes) in &nodes_at {
                div .row .(place.map(|it| colour(fleet, it)).unwrap_or_default()) {
                    h3 { (place.map_or("unknown", Feature::as_str)) " " small { (nodes.len()) } }
                    div .nodes {
                        @for node in nodes {
                            i .begun[node.phase == LoanPhase::Lent] .moving[node.heading.is_some()]
                                .troubled[node.alert.is_some()] title={ (node.name) ": " (node.phase) } {
                                @if node.alert.is_some() { "!" }
                            }
                        }
                    }
                }
            }
        }
    }
}
