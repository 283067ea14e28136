//! Text on its way to a person.

const MAX_PRINTED_CHARS: usize = 400;

/// Makes outside text safe for one line of a terminal, a log or a Slurm reason.
///
/// Control characters become spaces, and very long text is cut.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut chars =
        text.trim().chars().map(|c| if c.is_control() || reorders(c) { ' ' } else { c });
    let mut line: String = chars.by_ref().take(MAX_PRINTED_CHARS).collect();
    if chars.next().is_some() {
        line.push_str("...");
    }
    line
}

/// The text without the line breaks, no-break spaces and doubled spaces that typing leaves.
pub fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// Each item on a line of its own, to follow the first line of a message.
pub(crate) fn indented(items: impl IntoIterator<Item: std::fmt::Display>) -> String {
    items.into_iter().map(|item| format!("\n  {item}")).collect()
}

/// ` (did you mean 'x'?)` for the known word closest to a typo, or nothing if none is close.
pub(crate) fn did_you_mean<'a>(typo: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let typo = printable(typo).to_lowercase();
    known
        .into_iter()
        .map(|word| (strsim::damerau_levenshtein(&typo, &word.to_lowercase()), word))
        .filter(|(distance, word)| *distance <= word.len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, word)| format!(" (did you mean '{word}'?)"))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_escapes_and_line_breaks_are_defused() {
        assert_eq!(printable("a\x1b[2Jb\nc\u{202e}d"), "a [2Jb c d");
    }

    #[test]
    fn only_close_words_are_suggested() {
        assert_eq!(did_you_mean("beamlin1", ["main", "beamline1"]), " (did you mean 'beamline1'?)");
        assert_eq!(did_you_mean("gpu", ["main", "beamline1"]), "");
    }
}
