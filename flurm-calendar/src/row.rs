//! From the words of one row or event to a request.

use flurm_core::booking::{End, Request, Start, Wanted};
use flurm_core::config::Config;
use flurm_core::fleet::Booking;
use flurm_core::{Feature, Timestamp, Zone, hostlist, one_line, printable};

use crate::schedule::{Position, ReadOptions};

pub(crate) struct ReadingContext<'a> {
    pub(crate) config: &'a Config,
    pub(crate) zone: &'a Zone,
    pub(crate) now: Timestamp,
    pub(crate) options: &'a ReadOptions,
}

/// Each row with its place in the file, or what is wrong with it.
pub(crate) type Rows = Vec<(Position, Result<Row, String>)>;

/// What a row says besides its times. A part that it lacks is empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowText {
    pub(crate) name: String,
    pub(crate) feature: String,
    pub(crate) nodes: String,
    /// None leaves the booking's note as it is.
    pub(crate) note: Option<String>,
    pub(crate) from: String,
    pub(crate) constraint: String,
    pub(crate) gres: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) words: RowText,
    pub(crate) start: Timestamp,
    pub(crate) end: Timestamp,
}

impl Row {
    /// None for a loan of a queue, which a list of loans has too.
    pub(crate) fn request(self, context: &ReadingContext<'_>) -> Result<Option<Request>, String> {
        let RowText { name, feature, nodes, note, from, constraint, gres } = self.words;
        let (name, note) = (one_line(&name), note.as_deref().map(one_line));
        if feature.parse().is_ok_and(|it| name == Booking::on_demand_name(&it)) {
            return Ok(None);
        }
        let required = [("name", &name), ("feature", &feature), ("nodes", &nodes)];
        if let Some((heading, _)) = required.iter().find(|(_, text)| text.is_empty()) {
            return Err(format!("it has no {heading}"));
        }
        if note.iter().chain([&name]).any(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(
                "it has letters that are not UTF-8: save the file as UTF-8 (CSV UTF-8)".into()
            );
        }
        let config = context.config;
        let to = config.find_place(spelt_as_configured(&feature, config)).map_err(text_of)?.feature;
        let from =
            Some(from.as_str()).filter(|it| !it.is_empty()).or(context.options.from.as_deref());
        let wanted = wanted(&nodes, to, from, config)?;

        let mut request = Request::new(to.clone(), wanted, End::At(self.end));
        request.start =
            if context.options.ready { Start::ReadyBy(self.start) } else { Start::At(self.start) };
        (request.name, request.note) = (Some(name), note);
        if !constraint.is_empty() {
            request.constraint = Some(constraint.parse().map_err(text_of)?);
        }
        let wishes = gres.split(',').filter(|it| !it.trim().is_empty()).map(str::parse);
        request.gres = wishes.collect::<Result<_, _>>().map_err(text_of)?;
        Ok(Some(request))
    }
}

pub(crate) fn text_of(error: impl ToString) -> String {
    error.to_string()
}

/// The feature's own spelling, if only one differs from this in letter case alone.
pub(crate) fn spelt_as_configured<'a>(written: &'a str, config: &'a Config) -> &'a str {
    let features = config.places().map(|place| place.feature.as_str());
    match Vec::from_iter(features.filter(|it| it.eq_ignore_ascii_case(written)))[..] {
        [only] => only,
        _ => written,
    }
}

fn wanted(
    nodes: &str,
    to: &Feature,
    from: Option<&str>,
    config: &Config,
) -> Result<Wanted, String> {
    let neither = || {
        format!("'{}' is neither a count nor a hostlist: write 4, or n[01-04]", printable(nodes))
    };
    if !nodes.contains(char::is_alphabetic) {
        // A spreadsheet may show a count as 4.0 or 4,00. But 1.000 may be a thousand.
        let (whole, decimals) = nodes.split_once(['.', ',']).unwrap_or((nodes, ""));
        let count = whole
            .parse()
            .ok()
            .filter(|_| ["", "0", "00"].contains(&decimals))
            .ok_or_else(neither)?;
        let homes =
            config.lenders(to, from.map(|it| spelt_as_configured(it, config))).map_err(text_of)?;
        return match homes.is_empty() {
            true => Err(format!("from must name a feature or cluster other than {to}")),
            false => Ok(Wanted::Any(count, homes)),
        };
    }
    let items: Vec<_> = nodes.split([',', ';']).map(str::trim).collect();
    let mut names = hostlist::expand(&items.join(",")).map_err(text_of)?;
    if names.iter().any(|name| name.as_str().parse::<u32>().is_ok()) {
        return Err(neither());
    }
    names.sort();
    names.dedup();
    Ok(Wanted::Named(names))
}
