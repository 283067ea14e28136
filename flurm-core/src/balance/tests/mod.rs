mod demand;
mod healing;
mod history;

use super::*;
use crate::booking::tests::Site;
use crate::booking::{Desk, End, Request, Start, Wanted};
use crate::fleet::tests::{drained, minutes, record};
use crate::{Zone, hostlist};

/// A site on which passes are made.
struct Facility {
    site: Site,
    ledger: Ledger,
    log: Vec<Entry>,
    warnings: Vec<String>,
}

impl Facility {
    fn new(toml: &str) -> Self {
        Self::of(Site::new(toml))
    }

    fn of(site: Site) -> Self {
        Self { site, ledger: Ledger::default(), log: Vec::new(), warnings: Vec::new() }
    }

    /// Makes a pass at this minute, and gives its events as `kind nodes`. A dry run must foresee
    /// them, and a second pass must find nothing to do.
    #[track_caller]
    fn pass(&mut self, minute: i64) -> String {
        self.site.now = minutes(minute);
        let (site, zone) = (&self.site, Zone::utc());
        let desk = Desk::new(&site.config, &zone, site, site, &site.requester);
        let foreseen = desk.plan_balance(&self.ledger).unwrap().entries;
        let pass = desk.balance(&mut self.ledger).unwrap();
        assert_eq!((&pass.failures, &pass.entries), (&Vec::new(), &foreseen));
        let again = desk.balance(&mut self.ledger).unwrap();
        assert_eq!(Vec::from_iter(again.plan.changes()), []);

        let line = |it: &Event| format!("{} {}", it.event.word(), hostlist::fold(&it.nodes));
        let events = Vec::from_iter(pass.events().chain(again.events()).map(line)).join(", ");
        self.warnings = pass.plan.warnings.iter().map(ToString::to_string).collect();
        self.log.extend(pass.entries.into_iter().chain(again.entries));
        events
    }

    /// The same once the nodes have done what is due.
    #[track_caller]
    fn after_moves(&mut self, minute: i64) -> String {
        self.site.now = minutes(minute);
        self.site.let_nodes_move();
        self.pass(minute)
    }

    #[track_caller]
    fn book(&self, name: &str, nodes: &str, start: Start, end: i64) {
        let any = |count| Wanted::Any(count, vec!["main".parse().unwrap()]);
        let wanted =
            nodes.parse().map_or_else(|_| Wanted::Named(hostlist::expand(nodes).unwrap()), any);
        let mut request = Request::new("xyz".parse().unwrap(), wanted, End::At(minutes(end)));
        (request.name, request.start) = (Some(name.into()), start);
        self.site.book(&request).unwrap();
    }

    fn break_down(&mut self, node: &str) {
        self.site.edit(node, |record| drained(record, "bad DIMM", 0));
    }
}

fn at(minute: i64) -> Start {
    Start::At(minutes(minute))
}
