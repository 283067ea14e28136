//! From what was typed to what the library takes.

use std::collections::BTreeSet;

use flurm_site::booking::{Amendment, End, Request, Selection, Start, Wanted};
use flurm_site::{NodeName, Site, Timestamp, hostlist};

use super::cli::{Book, Extend, Which};
use crate::exit::{Failure, Outcome};

pub(super) fn request(site: &Site, book: Book) -> Outcome<Request> {
    let (config, now) = (site.config(), site.now());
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
    let start = match (&book.start, &book.ready_by) {
        (Some(text), _) => Start::At(time(site, "--start", text, now, now)?),
        (_, Some(text)) => Start::ReadyBy(time(site, "--ready-by", text, now, now)?),
        (None, None) => Start::Now,
    };
    let end = match (book.duration, &book.until) {
        (Some(length), _) => End::After(length),
        (_, Some(text)) => End::At(time(site, "--until", text, now, start.time(now))?),
        (None, None) => End::Never,
    };
    let mut request = Request::new(to.feature.clone(), wanted, end);
    (request.start, request.constraint, request.gres) = (start, book.constraint, book.gres);
    request.cuts_short = book.cut_short;
    Ok(request)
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
