//! Where an event has what a row has in columns.

use flurm_core::one_line;
use icalendar::parser::Component;

use super::value;
use crate::row::RowText;

/// The name is the title. The rest are lines such as `nodes: 4` in the description, and the
/// feature may be the location.
///
/// An occurrence that was changed has what it does not say from its `series`.
pub(super) fn of(event: &Component<'_>, series: Option<&Component<'_>>) -> RowText {
    let text = |name| value(event, name).or_else(|| value(series?, name)).unwrap_or_default();
    let description = without_markup(text("DESCRIPTION"));
    let field = |key: &str| {
        let mut pairs = description.lines().filter_map(|line| line.split_once([':', '=']));
        pairs
            .find(|(it, _)| it.trim().eq_ignore_ascii_case(key))
            .map(|(_, text)| text.trim().to_owned())
    };
    RowText {
        name: one_line(text("SUMMARY")),
        feature: field("feature").unwrap_or_else(|| text("LOCATION").into()),
        nodes: field("nodes").unwrap_or_default(),
        note: field("note"),
        from: field("from").unwrap_or_default(),
        constraint: field("constraint").unwrap_or_default(),
        gres: field("gres").unwrap_or_default(),
    }
}

/// Google Calendar keeps a description that was typed in a browser as one line of HTML.
fn without_markup(text: &str) -> String {
    let is_html = !text.contains('\n') && ["<br", "</"].iter().any(|tag| text.contains(tag));
    if !is_html {
        return text.to_owned();
    }
    let mut pieces = text.split('<');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for (tag, after) in pieces.map(|piece| piece.split_once('>').unwrap_or(("", piece))) {
        let name = tag.trim_matches(['/', ' ']).split(' ').next().unwrap_or_default();
        plain.extend(["br", "p", "div", "li"].contains(&name).then_some('\n'));
        plain.push_str(after);
    }
    let entities = [
        ("&nbsp;", " "),
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#39;", "'"),
        ("&amp;", "&"),
    ];
    entities.into_iter().fold(plain, |text, (entity, letter)| text.replace(entity, letter))
}
