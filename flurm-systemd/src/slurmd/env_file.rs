//! Files as systemd's `EnvironmentFile=` reads them, which is almost as a shell would.

use std::iter::Peekable;
use std::str::Chars;

/// What a backslash escapes between double quotes.
const SPECIAL: [char; 4] = ['"', '\\', '`', '$'];

/// The last value that `text` gives to the variable.
pub(super) fn value(text: &str, variable: &str) -> Option<String> {
    let mut chars = text.trim_start_matches('\u{feff}').chars().peekable();
    let mut found = None;
    while chars.peek().is_some() {
        let name: String =
            std::iter::from_fn(|| chars.next_if(|c| !matches!(c, '=' | '\n'))).collect();
        if chars.next() != Some('=') {
            continue;
        }
        if name.trim_start().starts_with(['#', ';']) {
            chars.find(|c| *c == '\n');
            continue;
        }
        let value = read_value(&mut chars);
        if name.trim() == variable {
            found = Some(value);
        }
    }
    found
}

/// Any number of quoted parts, and then plain text up to the end of the line.
fn read_value(chars: &mut Peekable<Chars<'_>>) -> String {
    let mut value = String::new();
    while let Some(opening) = chars.next_if(|c| matches!(c, '"' | '\'' | ' ' | '\t')) {
        match opening {
            '\'' => value.extend(chars.by_ref().take_while(|c| *c != '\'')),
            '"' => value.push_str(&read_until('"', chars, |c| SPECIAL.contains(&c))),
            _ => {}
        }
    }
    value + read_until('\n', chars, |_| true).trim_end()
}

fn read_until(end: char, chars: &mut Peekable<Chars<'_>>, escapes: fn(char) -> bool) -> String {
    let mut text = String::new();
    while let Some(c) = chars.next().filter(|c| *c != end) {
        match c {
            '\\' => match chars.next() {
                None | Some('\n') => {}
                Some(next) if escapes(next) => text.push(next),
                Some(next) => text.extend([c, next]),
            },
            _ => text.push(c),
        }
    }
    text
}

pub(super) fn assignment(variable: &str, value: &str) -> String {
    let escape = |c: char| SPECIAL.contains(&c).then_some('\\').into_iter().chain([c]);
    format!("{variable}=\"{}\"\n", value.chars().flat_map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_read_as_systemd_reads_them() {
        let cases = [
            ("A=-Z --conf 'x y'  \n", Some("-Z --conf 'x y'")),
            ("\u{feff}A = \"-Z\"\r\n", Some("-Z")),
            ("A=\"one \\\n two \\\"3\\\"\"", Some("one  two \"3\"")),
            ("A='one\ntwo'\nB=x", Some("one\ntwo")),
            ("A=old\nA=new\n#A=comment\n ; A='\n", Some("new")),
            ("B=\"\nA=inside\"\nAA=other\nA\n", None),
            ("A=", Some("")),
        ];
        for (text, expected) in cases {
            assert_eq!(value(text, "A").as_deref(), expected, "{text:?}");
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        let text = "a 'b' \"c\" \\ $HOME `d`\ne";
        assert_eq!(value(&assignment("A", text), "A").as_deref(), Some(text));
    }
}
