//! From what was typed to what the library takes.

use std::collections::BTreeSet;
use std::ops::Range;

use flurm_site::booking::{Amendment, End, Prune, Request, Revision, Selection, Start, Wanted};
use flurm_site::calendar::{DateOrder, ReadOptions, Schedule};
use flurm_site::{Feature, NodeName, Site, Span, Timestamp, hostlist, one_line};

use super::cli::{Apply, Beginning, Book, Change, Dates, Extend, Free, Hardware, Usage, Which};
use crate::exit::{Failure, Outcome};

pub(super) fn request(site: &Site, book: Book) -> Outcome<Request> {
    let config = site.config();
    let to = config.find_place(book.feature.as_deref().unwrap_or_default())?;
    let named = book.cluster.as_deref().map(|name| config.find_cluster(name)).transpose()?;
    if let Some(named) = named.filter(|named| named.id != to.cluster.id) {
        return Err(Failure::usage(format!(
            "{} is a feature of {1}, not of {2}: -c names the destination, so use -c {1}\n  {3}",
            to.feature,
            to.cluster.id,
            named.id,
            to.cluster.summary()
        )));
    }
    let wanted = match &book.nodelist {
        Some(list) => Wanted::Named(nodes(list)?.into_iter().collect()),
        None => site.any_nodes(book.count.unwrap_or(0).into(), to.feature, book.from.as_deref())?,
    };
    let end = (book.duration, book.until.as_deref());
    let mut request = timed_request(site, to.feature, wanted, &book.start, end, &book.hardware)?;
    request.cuts_short = book.cut_short;
    (request.name, request.note) = (book.name.as_deref().map(one_line), book.note);
    Ok(request)
}

pub(super) fn free_request(site: &Site, free: &Free) -> Outcome<Request> {
    let to = site.config().find_place(&free.feature)?.feature;
    let wanted = site.any_nodes(free.count.unwrap_or(1).into(), to, free.from.as_deref())?;
    timed_request(
        site,
        to,
        wanted,
        &free.start,
        (free.duration, free.until.as_deref()),
        &free.hardware,
    )
}

fn timed_request(
    site: &Site,
    to: &Feature,
    wanted: Wanted,
    beginning: &Beginning,
    end: (Option<Span>, Option<&str>),
    hardware: &Hardware,
) -> Outcome<Request> {
    let (start, now) = (start(site, beginning)?.unwrap_or(Start::Now), site.now());
    let end = match end {
        (Some(length), _) => End::After(length),
        (_, Some(text)) => End::At(time(site, "--until", text, now, start.time(now))?),
        (None, None) => End::Never,
    };
    let mut request = Request::new(to.clone(), wanted, end);
    (request.start, request.constraint, request.gres) =
        (start, hardware.constraint.clone(), hardware.gres.clone());
    Ok(request)
}

fn start(site: &Site, beginning: &Beginning) -> Outcome<Option<Start>> {
    let now = site.now();
    Ok(match (&beginning.start, &beginning.ready_by) {
        (Some(text), _) => Some(Start::At(time(site, "--start", text, now, now)?)),
        (_, Some(text)) => Some(Start::ReadyBy(time(site, "--ready-by", text, now, now)?)),
        (None, None) => None,
    })
}

pub(super) fn revision(site: &Site, change: &Change) -> Outcome<(Selection, Revision)> {
    let (mut selection, mut revision, now) =
        (Selection::default(), Revision::default(), site.now());
    selection.booking = Some(one_line(&change.booking));
    revision.count = change.count.map(usize::from);
    revision.nodes = change.nodelist.as_deref().map(nodes).transpose()?.map(Vec::from_iter);
    revision.replace = change.replace.as_deref().map(nodes).transpose()?.unwrap_or_default();
    revision.start = start(site, &change.start)?;
    // A time of day alone is the first after the start.
    let from = match revision.start {
        None if change.until.is_some() => {
            let starts =
                site.fleet()?.loans().filter(|it| selection.matches(it)).map(|it| it.start).max();
            starts.unwrap_or(now).max(now)
        }
        start => start.map_or(now, |start| start.time(now)),
    };
    revision.end =
        change.until.as_deref().map(|it| time(site, "--until", it, now, from)).transpose()?;
    (revision.length, revision.shift) = (change.duration, change.shift.unwrap_or(0));
    revision.note.clone_from(&change.note);
    Ok((selection, revision))
}

pub(super) fn schedule(site: &Site, apply: &Apply) -> Outcome<(Schedule, Prune)> {
    let mut options = ReadOptions::default();
    (options.from, options.ready) = (apply.from.clone(), apply.ready);
    options.dates = apply.dates.map(|dates| match dates {
        Dates::Dmy => DateOrder::DayFirst,
        Dates::Mdy => DateOrder::MonthFirst,
        Dates::Ymd => DateOrder::YearFirst,
    });
    let prune = match &apply.feature {
        Some(feature) => Prune::Of(site.config().find_place(feature)?.feature.clone()),
        None if apply.prune => Prune::All,
        None => Prune::Nothing,
    };
    Ok((site.read_schedule(&apply.file, &options)?, prune))
}

pub(super) fn past_period(site: &Site, usage: &Usage) -> Outcome<Range<Timestamp>> {
    // A time of day alone is its last occurrence.
    let (now, yesterday) = (site.now(), site.now() - Span::from_secs(86_399));
    let read = |flag, text: &Option<String>| {
        text.as_deref().map(|it| time(site, flag, it, now, yesterday)).transpose()
    };
    let end = read("--until", &usage.until)?.unwrap_or(now);
    let start = read("--start", &usage.start)?.or(usage.duration.map(|length| end - length));
    match start.unwrap_or(Timestamp::from_epoch(0))..end {
        period if period.is_empty() || period.start >= now => {
            Err(Failure::usage("the period must end after it starts, and begin before now"))
        }
        period => Ok(period),
    }
}

pub(super) fn selection(site: &Site, which: &Which) -> Outcome<Selection> {
    let mut selection = Selection::default();
    selection.nodes = which.nodelist.as_deref().map(nodes).transpose()?;
    if let Some(feature) = &which.feature {
        selection.feature = Some(site.config().find_place(feature)?.feature.clone());
    }
    selection.booking.clone_from(&which.booking);
    Ok(selection)
}

pub(super) fn extension(site: &Site, extend: &Extend) -> Outcome<Amendment> {
    let (until, now) = (extend.until.as_deref().unwrap_or_default(), site.now());
    match extend.duration {
        Some(length) => Ok(Amendment::ExtendBy(length)),
        None => time(site, "--until", until, now, now).map(Amendment::ExtendTo),
    }
}

fn time(
    site: &Site,
    flag: &str,
    text: &str,
    now: Timestamp,
    from: Timestamp,
) -> Outcome<Timestamp> {
    site.zone().parse(text, now, from).map_err(|error| Failure::usage(format!("{flag}: {error}")))
}

fn nodes(list: &str) -> Outcome<BTreeSet<NodeName>> {
    match hostlist::expand(list).map_err(Failure::usage)? {
        nodes if nodes.is_empty() => {
            Err(Failure::usage("-w names no node: write it like n[01-04],gpu1"))
        }
        nodes => Ok(nodes.into_iter().collect()),
    }
}
