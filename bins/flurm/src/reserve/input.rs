//! From what was typed to what the core understands.

use std::collections::BTreeSet;

use flurm_core::booking::{Amendment, End, Request, Selection, Start, Wanted};
use flurm_core::config::{Config, Place};
use flurm_core::{Feature, NodeName, Timestamp, Zone, hostlist};

use super::cli::{Book, Extend, Which};
use crate::exit::{Failure, Outcome};

pub(super) struct Reader<'a> {
    pub(super) config: &'a Config,
    pub(super) zone: &'a Zone,
    pub(super) now: Timestamp,
}

impl Reader<'_> {
    pub(super) fn request(&self, book: Book) -> Outcome<Request> {
        let to = self.config.find_place(book.feature.as_deref().unwrap_or_default())?;
        if let Some(name) = &book.cluster {
            let named = self.config.find_cluster(name)?;
            if named.id != to.cluster.id {
                return Err(Failure::usage(format!(
                    "{} is a feature of {1}, not of {2}: -c names the destination, so use -c {1}\n  {3}",
                    to.feature,
                    to.cluster.id,
                    named.id,
                    to.cluster.summary()
                )));
            }
        }
        let wanted = match &book.nodelist {
            Some(list) => Wanted::Named(nodes(list)?.into_iter().collect()),
            None => {
                Wanted::Any(book.count.unwrap_or(0).into(), self.homes(book.from.as_deref(), to)?)
            }
        };
        let start = match (&book.start, &book.ready_by) {
            (Some(time), _) => Start::At(self.time("--start", time, self.now)?),
            (_, Some(time)) => Start::ReadyBy(self.time("--ready-by", time, self.now)?),
            (None, None) => Start::Now,
        };
        let end = match (book.duration, &book.until) {
            (Some(length), _) => End::After(length),
            (_, Some(time)) => End::At(self.time("--until", time, start.time(self.now))?),
            (None, None) => End::Never,
        };
        let mut request = Request::new(to.feature.clone(), wanted, end);
        (request.start, request.constraint, request.gres) = (start, book.constraint, book.gres);
        request.cuts_short = book.cut_short;
        Ok(request)
    }

    fn homes(&self, from: Option<&str>, to: Place<'_>) -> Outcome<Vec<Feature>> {
        let first_other = || self.config.clusters().iter().find(|it| it.id != to.cluster.id);
        let mut homes = match from.map(|name| (name, self.config.place(name))) {
            Some((_, Some(place))) => vec![place.feature.clone()],
            Some((name, None)) => self.config.find_cluster(name)?.features.clone(),
            None => first_other().map(|cluster| cluster.features.clone()).unwrap_or_default(),
        };
        homes.retain(|home| home != to.feature);
        if homes.is_empty() {
            return Err(Failure::usage(format!(
                "--from must name a place other than {}",
                to.feature
            )));
        }
        Ok(homes)
    }

    pub(super) fn selection(&self, which: &Which) -> Outcome<Selection> {
        let mut selection = Selection::default();
        selection.nodes = which.nodelist.as_deref().map(nodes).transpose()?;
        if let Some(feature) = &which.feature {
            selection.feature = Some(self.config.find_place(feature)?.feature.clone());
        }
        selection.booking.clone_from(&which.booking);
        Ok(selection)
    }

    pub(super) fn extension(&self, extend: &Extend) -> Outcome<Amendment> {
        match extend.duration {
            Some(length) => Ok(Amendment::ExtendBy(length)),
            None => {
                let until = extend.until.as_deref().unwrap_or_default();
                self.time("--until", until, self.now).map(Amendment::ExtendTo)
            }
        }
    }

    fn time(&self, flag: &str, text: &str, earliest: Timestamp) -> Outcome<Timestamp> {
        let time = self.zone.parse(text, self.now, earliest);
        time.map_err(|error| Failure::usage(format!("{flag}: {error}")))
    }
}

fn nodes(list: &str) -> Outcome<BTreeSet<NodeName>> {
    match hostlist::expand(list).map_err(Failure::usage)? {
        nodes if nodes.is_empty() => {
            Err(Failure::usage("-w names no node: write it like n[01-04],gpu1"))
        }
        nodes => Ok(nodes.into_iter().collect()),
    }
}
