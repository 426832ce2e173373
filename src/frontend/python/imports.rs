//! The names that an `import` statement binds.

use super::lines::spellings;
use crate::ir::Name;

/// Each name with the dotted path that it stands for. A relative path keeps its dots, and a star is a name like any other.
pub fn bindings(statement: &str) -> Vec<(Name, Name)> {
    let words: Vec<&str> =
        spellings(statement).take_while(|word| *word != ";").filter(|word| !["(", ")"].contains(word)).collect();
    let Some(split) = words.iter().position(|word| *word == "import") else { return Vec::new() };
    let module = words.get(1..split).unwrap_or_default().concat();
    let inside = |item: String| {
        if module.is_empty() || module.ends_with('.') { format!("{module}{item}") } else { format!("{module}.{item}") }
    };
    let binding = |item: &[&str]| {
        let (name, path) = match item {
            [] => return None,
            ["*"] => ("*", module.clone()),
            [path @ .., "as", alias] => (*alias, inside(path.concat())),
            // `import a.b` binds `a`.
            [first, ..] => (*first, inside((*first).into())),
        };
        Some((Name::new(name), Name::new(&path)))
    };
    words[split + 1..].split(|word| *word == ",").filter_map(binding).collect()
}
