//! A command's text to its words.

/// By the specification only `"` and `\` are special. Some build systems write `'...'` as a shell takes it, so an
/// apostrophe quotes too, where it cannot be part of a path or a character literal. `None` if a `"` is left open.
pub fn split(command: &str) -> Option<Vec<String>> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let (mut rest, mut is_quoted, mut follows_quote) = (command.chars(), false, false);
    while let Some(character) = rest.next() {
        match character {
            '\\' if let Some(next) = rest.clone().next().filter(|&next| is_escapable(next, is_quoted)) => {
                rest.next();
                if next != '\n' {
                    word.get_or_insert_default().push(next);
                }
                follows_quote &= next == '\'';
            }
            '"' => {
                word.get_or_insert_default();
                (is_quoted, follows_quote) = (!is_quoted, true);
            }
            '\'' if !is_quoted
                && let Some((inside, after)) = rest.as_str().split_once('\'')
                && (follows_quote || opens_quote(word.as_deref().unwrap_or(""), inside)) =>
            {
                word.get_or_insert_default().push_str(inside);
                (rest, follows_quote) = (after.chars(), true);
            }
            _ => {
                follows_quote = false;
                if is_quoted || !character.is_ascii_whitespace() {
                    word.get_or_insert_default().push(character);
                } else {
                    words.extend(word.take());
                }
            }
        }
    }
    words.extend(word);
    (!is_quoted).then_some(words)
}

fn is_escapable(character: char, is_quoted: bool) -> bool {
    // On Windows a backslash parts folders.
    if cfg!(windows) { character == '"' } else { !is_quoted || matches!(character, '"' | '\\' | '$' | '`') }
}

fn opens_quote(before: &str, inside: &str) -> bool {
    matches!(before, "" | "-I" | "-D" | "-U" | "-isystem" | "-iquote" | "@")
        || (before.ends_with('=') && inside.chars().nth(1).is_some())
}

/// Splits one of nvcc's lists at each comma that is neither escaped nor inside brackets or quotes.
pub fn list(value: &str) -> Vec<String> {
    let (mut items, mut item, mut depth, mut quoted) = (Vec::new(), String::new(), 0, false);
    for character in value.chars() {
        quoted ^= character == '"';
        depth += i32::from(character == '(') - i32::from(character == ')');
        if character != ',' || depth > 0 || quoted {
            item.push(character);
        } else if item.ends_with('\\') {
            item.replace_range(item.len() - 1.., ",");
        } else {
            items.push(std::mem::take(&mut item));
        }
    }
    items.push(item);
    items.retain(|item| !item.is_empty());
    items
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_quotes_and_backslashes_are_special() {
        let cases: [(&str, &[&str]); 6] = [
            ("a #b $c *", &["a", "#b", "$c", "*"]),
            ("-I/o'neil/a -I/o'neil/b", &["-I/o'neil/a", "-I/o'neil/b"]),
            (r#"-DS=\"a\ b\" "-DT=\"c d\"" """#, &[r#"-DS="a b""#, r#"-DT="c d""#, ""]),
            (r#"'-DS="a b"' -I'c d' -DT='e f'"#, &[r#"-DS="a b""#, "-Ic d", "-DT=e f"]),
            (r#"'o'\''neil' 'o'"'"'neil'"#, &["o'neil", "o'neil"]),
            ("-DC='x' -DD='y'", &["-DC='x'", "-DD='y'"]),
        ];
        for (command, words) in cases {
            assert_eq!(split(command).unwrap(), words);
        }
    }
}
