//! The text of /etc/motd, with its placeholders.

use crate::printable;
use crate::text::did_you_mean;

const PLACEHOLDERS: [&str; 5] = ["node", "cluster", "feature", "home", "until"];

enum Part<'a> {
    Text(&'a str),
    /// What stands between the braces of `{word}`.
    Placeholder(&'a str),
}

/// Fills in each `{name}` of a profile's `motd`. `{{name}}` stands for `{name}` itself.
pub fn fill_motd(template: &str, values: &[(&str, String)]) -> String {
    let text = |part| match part {
        Part::Text(text) => text.to_owned(),
        Part::Placeholder(name) => match values.iter().find(|it| it.0 == name) {
            Some((_, value)) => value.clone(),
            None => format!("{{{name}}}"),
        },
    };
    parts(template).into_iter().map(text).collect()
}

/// Braces around anything but a word are text, as in a drawing, and so is a shell's `${WORD}`.
fn parts(mut rest: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some((before, after)) = rest.split_once('{') {
        let is_in_word = |c: char| c.is_alphanumeric() || " _-".contains(c);
        let (word, end) = after.split_at(after.find(|c| !is_in_word(c)).unwrap_or(after.len()));
        let is_name = end.starts_with('}') && word.trim().starts_with(char::is_alphabetic);
        let is_doubled = before.is_empty() && matches!(parts.last(), Some(Part::Text("{")));
        if is_name && is_doubled && end.starts_with("}}") {
            parts.push(Part::Text(word));
            rest = &end[1..];
        } else if is_name && (!before.ends_with('$') || PLACEHOLDERS.contains(&word)) {
            parts.extend([Part::Text(before), Part::Placeholder(word)]);
            rest = &end[1..];
        } else {
            parts.extend([Part::Text(before), Part::Text("{")]);
            rest = after;
        }
    }
    parts.push(Part::Text(rest));
    parts
}

pub(super) fn check(template: &str) -> Result<(), String> {
    parts(template).into_iter().try_for_each(|part| match part {
        Part::Placeholder(name) if !PLACEHOLDERS.contains(&name) => Err(format!(
            "motd has no placeholder '{}'{}; there are {{{}}}, and doubled braces keep any other as text",
            printable(name),
            did_you_mean(name, PLACEHOLDERS),
            PLACEHOLDERS.join("}, {")
        )),
        _ => Ok(()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_word_in_single_braces_is_filled_in() {
        let filled =
            fill_motd("{node} {{node}} {{x}} ${HOME} {1,2} {} { {node}", &[("node", "n1".into())]);
        assert_eq!(filled, "n1 {node} {x} ${HOME} {1,2} {} { n1");
    }
}
