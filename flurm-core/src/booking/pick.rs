//! Chooses the nodes of a booking.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::clash::Window;
use super::plan::Namer;
use super::request::check_is_loan;
use super::{Decision, Outcome, Plan, Request, Scene, Start, Wanted, refuse};
use crate::fleet::{Alert, Goal, Loan, Node, Phase};
use crate::slurm::{Job, NodeRecord, Partition};
use crate::{ClusterId, Feature, NodeName, Span, Timestamp, doctor, hostlist, printable};

/// When the last job on a node ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Free {
    At(Timestamp),
    Unlimited,
}

struct Candidate<'a> {
    node: &'a Node,
    /// The cluster that it will be in when the loan starts.
    source: &'a ClusterId,
    free: Free,
}

/// The times of a request, worked out.
struct Timing {
    window: Window,
    /// For `--ready-by`: when a node must be empty.
    empty_by: Option<Timestamp>,
    /// An earlier start, at which the feature's policy would requeue jobs in time.
    requeue_start: Option<Timestamp>,
}

impl<'a> Scene<'a> {
    pub(super) fn book(
        &self,
        request: &Request,
        jobs: &[(ClusterId, Vec<Job>)],
        partitions: &[Partition],
    ) -> Decision<Plan> {
        let (to, now) = (&request.to, self.fleet.now);
        let asked = Window { start: request.start.time(now), end: request.end_time(now) };
        self.check_access(to)?;
        self.check_length(to, asked, Span::ZERO)?;
        if asked.end.is_none() {
            self.check_may_keep(to)?;
        }

        let timing = self.timing(request, asked)?;
        let chosen = self.choose(request, &timing, &job_ends(jobs))?;
        let is_busy = |it: &Candidate<'_>| it.free > Free::At(timing.window.start);
        let early = timing.requeue_start.filter(|_| chosen.iter().any(is_busy));
        let start = early.unwrap_or(timing.window.start);
        asked.end.map_or(Ok(()), |end| check_is_loan(start, end))?;

        let mut plan = Plan::default();
        let mut namer = Namer::new(*self);
        for Candidate { node, source, .. } in &chosen {
            let (loan, step) = namer.trigger(source, &node.name, to, start, asked.end);
            if let Some(cut) = node.away().filter(|it| it.end.is_some_and(|end| end > start)) {
                let (name, at) = (&node.name, self.zone.show(start));
                plan.warnings.push(format!("{name}: this ends its loan to {} at {at}", cut.to));
            }
            plan.goals.push(Goal::arrival(&loan));
            plan.addresses.push(node.address().to_owned());
            plan.loans.push((loan, Outcome::Booked));
            plan.steps.push(step);
        }
        self.confirm(&plan)?;

        plan.warnings.extend(self.fleet.gaps().iter().map(ToString::to_string));
        if timing.empty_by.is_none() {
            plan.warnings.extend(self.lateness(request, &chosen, asked));
        }
        if let Some(place) = self.fleet.config.place(to.as_str()) {
            let length = asked.end.map(|end| end - asked.start);
            plan.warnings.extend(doctor::booking_warning(place, partitions, length));
        }
        Ok(plan)
    }

    /// The plan's loans clash with nothing in the fleet, and keep to the policy.
    pub(super) fn confirm(&self, plan: &Plan) -> Decision<()> {
        let loans: Vec<_> = plan.loans.iter().map(|(loan, _)| loan.clone()).collect();
        for loan in &loans {
            for held in &loan.asking {
                self.fleet.view(&held.cluster)?;
            }
            let Some(node) = self.fleet.node(&loan.node) else { continue };
            if let Some(clash) = self.clash(node, Window::of(loan), Loan::has_left) {
                return refuse(format!("{} is {clash}", node.name));
            }
        }
        self.check_numbers(&loans)
    }

    fn timing(&self, request: &Request, asked: Window) -> Decision<Timing> {
        let Start::ReadyBy(ready) = request.start else {
            return Ok(Timing { window: asked, empty_by: None, requeue_start: None });
        };
        let (config, now) = (self.fleet.config, self.fleet.now);
        let sources: Vec<_> = match &request.wanted {
            Wanted::Any(_, homes) => homes.iter().collect(),
            Wanted::Named(names) => {
                names.iter().filter_map(|it| self.fleet.node(it)?.home.as_ref()).collect()
            }
        };
        let limit = |home| config.policy(self.fleet.cluster_of(home)?.id.as_str()).max_rebooting;
        let count = u32::try_from(request.count()).unwrap_or(u32::MAX);
        let waves =
            sources.into_iter().filter_map(limit).min().map_or(1, |most| count.div_ceil(most));
        let lead = Span::from_secs(config.lead_time(&request.to).secs().saturating_mul(waves));
        if ready < now + lead {
            return refuse(format!(
                "nodes cannot be ready by {}: the move takes {lead} (lead_time); give a later time, \
                 or leave out --ready-by to have them as soon as can be",
                self.zone.show(ready)
            ));
        }
        let start = ready - lead;
        let grace = config.policy(request.to.as_str()).requeue_after;
        let requeue_start = grace.map(|grace| start - grace).filter(|early| *early >= now);
        Ok(Timing { window: Window { start, ..asked }, empty_by: Some(start), requeue_start })
    }

    fn choose(
        &self,
        request: &Request,
        timing: &Timing,
        job_ends: &BTreeMap<(&ClusterId, &NodeName), Free>,
    ) -> Decision<Vec<Candidate<'a>>> {
        let (mut fit, mut unfit) = (Vec::new(), BTreeMap::<String, Vec<&NodeName>>::new());
        let pool = self.pool(request)?;
        for name in &pool {
            match self.examine(name, request, timing, job_ends) {
                Ok(candidate) => fit.push(candidate),
                Err(why) => unfit.entry(why).or_default().push(name),
            }
        }
        let (count, found) = (request.count(), fit.len());
        if found < count {
            let verb =
                if timing.empty_by.is_some() { "can be ready in time" } else { "can be booked" };
            let mut message =
                format!("only {found} of the {count} nodes asked for {verb}; nothing was booked");
            for (why, nodes) in unfit {
                message.push_str(&format!("\n  {}: {why}", hostlist::fold(nodes)));
            }
            self.fleet.gaps().iter().for_each(|gap| message.push_str(&format!("\n  {gap}")));
            return refuse(message);
        }
        // Of those that are free at the start, the ones free now are the surest. Then n2 before n10.
        fit.sort_by_key(|it| (it.free, it.node.name.as_str().len(), &it.node.name));
        fit.truncate(count);
        Ok(fit)
    }

    fn pool(&self, request: &Request) -> Decision<BTreeSet<NodeName>> {
        let homes = match &request.wanted {
            Wanted::Named(names) => return Ok(names.iter().cloned().collect()),
            Wanted::Any(_, homes) => homes,
        };
        let mut pool = BTreeSet::new();
        for home in homes {
            let Some(cluster) = self.fleet.cluster_of(home) else { continue };
            let rests_there = |record: &&NodeRecord| {
                let known = self.fleet.node(&record.name).and_then(|node| node.home.as_ref());
                known.map_or(record.has_feature(home.as_str()), |known| known == home)
            };
            let records = self.fleet.view(&cluster.id)?.records.iter().map(Arc::as_ref);
            pool.extend(records.filter(rests_there).map(|record| record.name.clone()));
        }
        Ok(pool)
    }

    /// The node as a candidate, or why it is none.
    fn examine(
        &self,
        name: &NodeName,
        request: &Request,
        timing: &Timing,
        job_ends: &BTreeMap<(&ClusterId, &NodeName), Free>,
    ) -> Result<Candidate<'a>, String> {
        let node = self.fleet.node(name).ok_or_else(|| self.why_not_movable(name))?;
        check_hardware(node, request)?;
        let (window, now) = (timing.window, self.fleet.now);
        let onward = node.away().filter(|loan| loan.end.is_none_or(|end| window.start < end));
        let is_named = matches!(request.wanted, Wanted::Named(_));
        if let Some(clash) = self.clash(node, window, |loan| is_named && loan.has_left()) {
            return Err(clash);
        }
        check_health(node)?;
        let home = node
            .home
            .as_ref()
            .or(node.place.as_ref())
            .ok_or("it has no feature of clusters.ini")?;
        if *home == request.to {
            let hint =
                if node.away().is_some() { ": flurm-reserve return brings it back" } else { "" };
            return Err(format!("{home} is its home{hint}"));
        }
        let home_cluster = self.fleet.cluster_of(home).map_or(&node.cluster, |it| &it.id);
        self.fleet
            .view(home_cluster)
            .map_err(|_| format!("its home, {home_cluster}, is missing"))?;
        if self.fleet.cluster_of(&request.to).is_some_and(|it| it.id == *home_cluster) {
            self.check_access(home).map_err(|error| format!("at home in {home}, and {error}"))?;
        }
        let source = match onward {
            Some(loan) => self.check_onward(loan, &request.to).map(|()| &node.cluster)?,
            None => home_cluster,
        };

        let jobs_end = job_ends.get(&(&node.cluster, name)).copied().unwrap_or(Free::At(now));
        let earlier =
            node.loans.iter().filter_map(|loan| loan.end.filter(|end| *end <= window.start));
        let home_again = earlier.max().map(|end| end.max(now) + self.fleet.config.lead_time(home));
        if let Some(empty_by) = timing.empty_by {
            if let Some(time) = home_again.filter(|time| *time > empty_by) {
                return Err(format!("back from another loan only at {}", self.zone.show(time)));
            }
            if jobs_end > Free::At(empty_by) && timing.requeue_start.is_none() {
                return Err(self.busy(jobs_end));
            }
        }
        Ok(Candidate { node, source, free: jobs_end.max(Free::At(home_again.unwrap_or(now))) })
    }

    /// Lending a node on takes it from its borrower.
    fn check_onward(&self, loan: &Loan, to: &Feature) -> Result<(), String> {
        if loan.to == *to {
            return Err(format!("already lent to {to}: use flurm-reserve extend, or keep"));
        }
        if loan.phase != Phase::Lent {
            return Err(format!("on its way to {}: book it once it has arrived", loan.to));
        }
        self.check_access(&loan.to).map_err(|error| format!("lent to {}, and {error}", loan.to))
    }

    pub(super) fn why_not_movable(&self, name: &NodeName) -> String {
        match self.fleet.views.iter().find_map(|view| view.record_of(name)) {
            None => "no cluster has such a node",
            Some(record) if record.is_dynamic() => "not enrolled: run flurm-agent install on it",
            Some(_) => "static: only a dynamic node (slurmd -Z) can move",
        }
        .to_owned()
    }

    fn busy(&self, free: Free) -> String {
        match free {
            Free::At(time) => format!("busy until {}", self.zone.show(time)),
            Free::Unlimited => "busy with a job that has no time limit".into(),
        }
    }

    fn lateness(&self, request: &Request, chosen: &[Candidate<'_>], window: Window) -> Vec<String> {
        let late: Vec<_> = chosen.iter().filter(|it| it.free > Free::At(window.start)).collect();
        let Some(last) = late.iter().map(|it| it.free).max() else { return Vec::new() };
        let nodes = hostlist::fold(late.iter().map(|it| &it.node.name));
        let effect = match self.fleet.config.policy(request.to.as_str()).requeue_after {
            Some(grace) => format!("jobs are requeued {grace} after the start"),
            None if window.end.is_some_and(|end| last >= Free::At(end)) => {
                "the loan may end before it can move".into()
            }
            None => "it moves when it is free".into(),
        };
        vec![format!("{nodes}: {}; {effect}", self.busy(last))]
    }
}

fn job_ends(jobs: &[(ClusterId, Vec<Job>)]) -> BTreeMap<(&ClusterId, &NodeName), Free> {
    let mut ends = BTreeMap::new();
    for (cluster, job) in jobs.iter().flat_map(|(id, jobs)| jobs.iter().map(move |job| (id, job))) {
        let end = job.end.map_or(Free::Unlimited, Free::At);
        for node in &job.nodes {
            ends.entry((cluster, node)).and_modify(|last| *last = end.max(*last)).or_insert(end);
        }
    }
    ends
}

fn check_hardware(node: &Node, request: &Request) -> Result<(), String> {
    if let Some(constraint) = request.constraint.as_ref().filter(|it| !it.admits(&node.record)) {
        return Err(format!("lacks the feature {constraint}"));
    }
    let lacking = request.gres.iter().find(|wish| !wish.admits(&node.record));
    lacking.map_or(Ok(()), |wish| Err(format!("lacks {wish}")))
}

fn check_health(node: &Node) -> Result<(), String> {
    let record = &node.record;
    if let Some(reason) = record.site_drain() {
        return Err(format!("drained: {}", printable(reason)));
    }
    if node.alert == Some(Alert::Overdue) {
        return Err("overdue: see flurm-status --all".into());
    }
    if record.is_parked() && node.heading.is_none() {
        return Err("parked (State=FUTURE)".into());
    }
    let bad = ["DOWN", "FAIL", "NOT_RESPONDING", "INVALID_REG", "POWERED_DOWN"];
    match bad.into_iter().find(|word| record.has_state(word)).filter(|_| node.place.is_some()) {
        Some(word) => Err(format!("its state is {word}")),
        None => Ok(()),
    }
}
