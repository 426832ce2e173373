//! The text of inline PTX, as statements.

use crate::ir::Name;

pub enum Statement<'t> {
    /// The names of new registers.
    Registers(Vec<String>),
    Label(&'t str),
    Instruction(Instruction<'t>),
}

pub struct Instruction<'t> {
    pub guard: Option<Term<'t>>,
    pub opcode: &'t str,
    pub operands: Vec<Term<'t>>,
}

pub enum Term<'t> {
    /// A register, an operand such as `%0`, a label, or the sink `_`.
    Name(&'t str),
    Number(i64),
    Not(Box<Term<'t>>),
    Sum(Vec<Term<'t>>),
    /// In braces, or the two results in `a|b`.
    Vector(Vec<Term<'t>>),
    /// In brackets. A tensor's coordinates follow its address.
    Address(Vec<Term<'t>>),
}

impl<'t> Term<'t> {
    /// Its parts, without braces and brackets.
    pub fn scalars(&self) -> Vec<&Term<'t>> {
        match self {
            Term::Vector(parts) | Term::Address(parts) => parts.iter().flat_map(Term::scalars).collect(),
            _ => vec![self],
        }
    }
}

impl Instruction<'_> {
    pub fn has(&self, qualifier: &str) -> bool {
        self.opcode.split('.').any(|part| part == qualifier || part.split("::").next() == Some(qualifier))
    }
}

/// Joins string literals. `None` if a piece is something else, such as a macro that is not in reach.
pub fn join(pieces: &[Name]) -> Option<String> {
    let inside = |piece: &Name| match piece.as_str().strip_prefix("R\"") {
        Some(raw) => Some(raw.split_once('(')?.1.rsplit_once(')')?.0),
        // The lexer has dropped the contents of one that looks empty.
        None => piece.as_str().strip_prefix('"')?.strip_suffix('"').filter(|inside| !inside.is_empty()),
    };
    let text = pieces.iter().map(inside).collect::<Option<String>>()?;
    let text = text.replace("\\n", "\n").replace("\\t", " ").replace('\\', " ").replace("%%", "%");
    Some(Vec::from_iter(text.lines().filter_map(|line| line.split("//").next())).join(" "))
}

pub fn statements(text: &str) -> Option<Vec<Statement<'_>>> {
    let mut statements = Vec::new();
    for mut rest in text.split(';') {
        loop {
            rest = rest.trim_start_matches(|letter: char| letter.is_whitespace() || "{}".contains(letter)).trim_end();
            let label = rest.split_once(':').filter(|(name, after)| is_label(name.trim()) && !after.starts_with(':'));
            let Some((name, after)) = label else { break };
            statements.push(Statement::Label(name.trim()));
            rest = after;
        }
        match rest.strip_prefix(".reg") {
            Some(declaration) => statements.push(Statement::Registers(registers(declaration)?)),
            None if rest.is_empty() || rest.starts_with(".pragma") => {}
            None => statements.push(Statement::Instruction(instruction(rest)?)),
        }
    }
    Some(statements)
}

fn is_label(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || "_$%=".contains(letter))
}

/// `r<2>` declares `r0` and `r1`.
fn registers(declaration: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for word in declaration.split([' ', '\t', ',']).filter(|word| !word.is_empty() && !word.starts_with('.')) {
        match word.split_once('<') {
            Some((stem, count)) => {
                let count: u8 = count.strip_suffix('>')?.parse().ok()?;
                names.extend((0..count).map(|number| format!("{stem}{number}")));
            }
            None => names.push(word.into()),
        }
    }
    Some(names)
}

fn instruction(text: &str) -> Option<Instruction<'_>> {
    let (guard, text) = match text.strip_prefix('@') {
        Some(guarded) => {
            guarded.split_once([' ', '\t']).and_then(|(guard, rest)| Some((term(guard, 0), Some(rest)?)))?
        }
        None => (None, text),
    };
    let text = text.trim_start();
    let (opcode, rest) = text.split_at(text.find([' ', '\t', '{', '[', '%']).unwrap_or(text.len()));
    Some(Instruction { guard, opcode, operands: list(rest, 0)? })
}

fn list(text: &str, depth: u8) -> Option<Vec<Term<'_>>> {
    let mut open = 0i32;
    let is_separator = |letter: char| {
        open += i32::from("{[".contains(letter)) - i32::from("}]".contains(letter));
        letter == ',' && open == 0
    };
    text.split(is_separator).filter(|part| !part.trim().is_empty()).map(|part| term(part, depth)).collect()
}

fn term(text: &str, depth: u8) -> Option<Term<'_>> {
    let (text, inner) = (text.trim(), (depth < 4).then_some(depth + 1)?);
    let parts = |separator: char| text.split(separator).map(|part| term(part, inner)).collect::<Option<_>>();
    Some(match text.as_bytes().first()? {
        b'{' => Term::Vector(list(text[1..].strip_suffix('}')?, inner)?),
        b'[' => Term::Address(list(text[1..].strip_suffix(']')?, inner)?),
        b'!' => Term::Not(Box::new(term(&text[1..], inner)?)),
        _ if text.contains('|') => Term::Vector(parts('|')?),
        _ if text.contains('+') => Term::Sum(parts('+')?),
        b'-' => Term::Number(number(text[1..].trim())?.wrapping_neg()),
        b'0'..=b'9' => Term::Number(number(text)?),
        _ => Term::Name(text),
    })
}

/// A floating-point number gives its bits, or else zero.
fn number(text: &str) -> Option<i64> {
    let text = text.trim_end_matches('U').to_ascii_lowercase();
    let hexadecimal = ["0x", "0f", "0d"].iter().find_map(|prefix| text.strip_prefix(prefix));
    match (hexadecimal, text.strip_prefix("0b")) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok().map(u64::cast_signed),
        (_, Some(digits)) => i64::from_str_radix(digits, 2).ok(),
        _ => text.parse().ok().or_else(|| text.parse::<f64>().ok().map(|_| 0)),
    }
}
