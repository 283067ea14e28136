//! Chooses the nodes of a booking.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::plan::Namer;
use super::request::check_is_loan;
use super::{Decision, Outcome, Plan, Request, Scene, Start, Wanted, refuse};
use crate::config::Place;
use crate::fleet::{Alert, Defect, Goal, Loan, LoanPhase, Node, Window};
use crate::slurm::{Job, NodeRecord};
use crate::{ClusterId, NodeName, Span, Timestamp, hostlist, printable};

/// The jobs that hold nodes, by cluster.
pub(super) type Jobs = Vec<(ClusterId, Vec<Job>)>;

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
    pub(super) fn book(&self, request: &Request, place: Place<'_>, jobs: &Jobs) -> Decision<Plan> {
        let (to, now) = (&request.to, self.fleet.now);
        let asked = Window { start: request.start.time(now), end: request.end_time(now) };
        self.check_access(to)?;
        self.check_length(to, asked)?;
        if asked.end.is_none() {
            self.check_may_keep(to)?;
        }
        self.check_destination(place, asked)?;

        let timing = self.timing(request, asked)?;
        let chosen = self.choose(request, self.pool(request)?, &timing, jobs)?;
        let is_busy = |it: &Candidate<'_>| it.free > Free::At(timing.window.start);
        let early = timing.requeue_start.filter(|_| chosen.iter().any(is_busy));
        let window = Window { start: early.unwrap_or(timing.window.start), ..asked };
        asked.end.map_or(Ok(()), |end| check_is_loan(window.start, end))?;
        self.check_length(to, window)?;

        let mut plan = Plan::default();
        let mut namer = Namer::new(*self);
        if matches!(request.wanted, Wanted::Any(..)) {
            namer.for_any_node();
        }
        for Candidate { node, source, .. } in &chosen {
            let (loan, step) = namer.trigger(source, &node.name, to, window);
            if let Some(cut) = cut_short(node, window.start) {
                self.check_onward(cut, request)
                    .or_else(|why| refuse(format!("{}: {why}", node.name)))?;
                let (name, at) = (&node.name, self.zone.show(window.start));
                plan.warnings.push(format!("{name}: this ends its loan to {} at {at}", cut.to));
            }
            plan.goals.push(Goal::arrival(&loan));
            plan.addresses.push(node.address().to_owned());
            plan.loans.push((loan, Outcome::Booked));
            plan.steps.push(step);
        }
        self.confirm(&plan)?;
        self.check_room(place, &plan, window)?;

        plan.warnings.extend(self.fleet.gaps().iter().map(ToString::to_string));
        if timing.empty_by.is_none() {
            plan.warnings.extend(self.lateness(request, &chosen, asked));
        }
        let nodes: Vec<_> = chosen.iter().map(|it| it.node).collect();
        plan.warnings.extend(self.doubts(place, &nodes, asked));
        Ok(plan)
    }

    /// The best node for a request that is not `taken`, and the cluster in which to ask for it.
    pub(super) fn pick_one(
        &self,
        request: &Request,
        jobs: &Jobs,
        taken: &BTreeSet<NodeName>,
    ) -> Option<(&'a Node, &'a ClusterId)> {
        let (now, pool) = (self.fleet.now, &self.pool(request).ok()? - taken);
        let asked = Window { start: request.start.time(now), end: request.end_time(now) };
        let best =
            self.choose(request, pool, &self.timing(request, asked).ok()?, jobs).ok()?.pop()?;
        Some((best.node, best.source))
    }

    /// The plan's new loans clash with nothing in the fleet, and keep to the policy.
    pub(super) fn confirm(&self, plan: &Plan) -> Decision<()> {
        let new = plan.loans.iter().filter(|(_, outcome)| *outcome == Outcome::Booked);
        let loans: Vec<_> = new.map(|(loan, _)| loan.clone()).collect();
        for loan in &loans {
            for held in &loan.asking {
                self.fleet.view(&held.cluster)?;
            }
            let Some(node) = self.fleet.node(&loan.node) else { continue };
            if let Some(clash) = self.clash(node, &loan.to, loan.window(), Loan::has_left) {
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
        pool: BTreeSet<NodeName>,
        timing: &Timing,
        jobs: &Jobs,
    ) -> Decision<Vec<Candidate<'a>>> {
        let (mut fit, mut unfit) = (Vec::new(), BTreeMap::<String, Vec<&NodeName>>::new());
        let job_ends = &job_ends(jobs);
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
        // Of those that are free at the start, the sound ones that are free now are the surest.
        // Then those that are awake, and n2 before n10.
        fit.sort_by_key(|it| {
            let (is_late, name) = (it.free > Free::At(timing.window.start), &it.node.name);
            (
                is_late,
                is_suspect(it.node),
                it.free,
                it.node.record.is_asleep(),
                name.as_str().len(),
                name,
            )
        });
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
        let onward = cut_short(node, window.start);
        let is_named = matches!(request.wanted, Wanted::Named(_));
        let is_excused = |loan: &Loan| is_named && loan.has_left();
        if let Some(clash) = self.clash(node, &request.to, window, is_excused) {
            return Err(clash);
        }
        self.check_health(node)?;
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
        self.check_fits(node, &request.to)?;
        let source = match onward {
            Some(loan) => self.check_onward(loan, request).map(|()| &node.cluster)?,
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

    fn check_health(&self, node: &Node) -> Result<(), String> {
        if let Some(reason) = node.record.site_drain() {
            return Err(format!("drained: {}", printable(reason)));
        }
        if node.is_paused() {
            return Err("paused: run flurm-agent resume on it".into());
        }
        if node.alert == Some(Alert::Overdue) {
            return Err("overdue: see flurm-status --all".into());
        }
        if node.record.is_parked() && node.heading.is_none() {
            return Err("parked (State=FUTURE)".into());
        }
        match node.defect.as_ref().filter(|defect| defect.is_the_nodes()) {
            Some(Defect::Rebooting) if self.fleet.may_recover(node) => Ok(()),
            Some(defect) => Err(defect.to_string()),
            None => Ok(()),
        }
    }

    /// Lending a node on takes it from its borrower.
    fn check_onward(&self, loan: &Loan, request: &Request) -> Result<(), String> {
        let to = &request.to;
        if loan.to == *to {
            return Err(format!("already lent to {to}: use flurm-reserve extend, or keep"));
        }
        if loan.phase != LoanPhase::Lent {
            return Err(format!("on its way to {}: book it once it has arrived", loan.to));
        }
        self.check_access(&loan.to).map_err(|error| format!("lent to {}, and {error}", loan.to))?;
        if request.cuts_short {
            return Ok(());
        }
        let end = loan.end.map_or(String::new(), |end| format!(" until {}", self.zone.show(end)));
        Err(format!("lent to {}{end}: start later, or end that loan with --cut-short", loan.to))
    }

    pub(super) fn why_not_movable(&self, name: &NodeName) -> String {
        let host = |name: &'_ NodeName| name.as_str().split('.').next().map(str::to_owned);
        let namesake = || self.fleet.nodes().find(|node| host(&node.name) == host(name));
        match self.fleet.views.iter().find_map(|view| view.record_of(name)) {
            None => {
                let hint = namesake().map(|node| format!(" (did you mean '{}'?)", node.name));
                return format!("no cluster has such a node{}", hint.unwrap_or_default());
            }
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

/// The loan that the node is away on, if it has not ended by `start`.
fn cut_short(node: &Node, start: Timestamp) -> Option<&Loan> {
    node.away().filter(|loan| loan.end.is_none_or(|end| start < end))
}

/// Whether it can be booked, but has had trouble or is about to.
fn is_suspect(node: &Node) -> bool {
    node.alert.is_some() || node.defect.is_some() || node.record.has_state("REBOOT_REQUESTED")
}

fn check_hardware(node: &Node, request: &Request) -> Result<(), String> {
    if let Some(constraint) = request.constraint.as_ref().filter(|it| !it.admits(&node.record)) {
        return Err(format!("lacks the feature {constraint}"));
    }
    let lacking = request.gres.iter().find(|wish| !wish.admits(&node.record));
    lacking.map_or(Ok(()), |wish| Err(format!("lacks {wish}")))
}
