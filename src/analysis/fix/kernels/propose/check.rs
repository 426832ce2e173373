//! The check that an entry point lacks, in the style of its file.

use super::Candidate;
use crate::analysis::fix::callers::has_word;
use crate::analysis::fix::kernels::tree::Function;
use crate::analysis::fix::propose::Edit;
use crate::findings::Clause;
use crate::frontend::spellings;
use crate::ir::{ExprKind, Param, Stmt, StmtKind};

/// Checks the clause alone, or else with the others of its kind: to check one tensor may show that its peers need it too.
pub fn add(entry: &Function<'_>, clause: &Clause, nearby: &[&Clause]) -> Vec<Candidate> {
    let Some(own) = condition(entry, clause) else { return Vec::new() };
    let mut all = vec![own.clone()];
    for other in nearby.iter().filter(|other| (other.entry, other.need) == (clause.entry, clause.need)) {
        all.extend(condition(entry, other).filter(|new| !all.contains(new)));
    }
    let mut lists = vec![vec![own], all];
    lists.dedup();
    lists.iter().filter_map(|conditions| candidate(entry, conditions)).collect()
}

/// `None` unless it is code that names nothing but parameters.
fn condition(entry: &Function<'_>, clause: &Clause) -> Option<String> {
    let (tokens, mut guards) = (spellings(&clause.condition), Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        if !token.starts_with(|first: char| first.is_alphabetic() || first == '_')
            || index > 0 && tokens[index - 1] == "."
        {
            continue;
        }
        let param = entry.decl.params().iter().find(|param| param.name == *token)?;
        let written = entry.spell(param.span);
        let is_tensor = written.contains("Tensor") && !written.contains(['<', '*']);
        (entry.is_python || is_tensor || tokens.get(index + 1) != Some(&".")).then_some(())?;
        guards.extend(
            Some(format!("{token} is None or ")).filter(|new| may_be_none(entry, param) && !guards.contains(new)),
        );
    }
    Some(guards.concat() + &clause.condition)
}

fn may_be_none(entry: &Function<'_>, param: &Param) -> bool {
    let is_tested = entry.spell(entry.decl.span).contains(&format!("{} is ", param.name));
    entry.is_python && (is_tested || ["None", "Optional"].iter().any(|word| has_word(entry.spell(param.span), word)))
}

fn candidate(entry: &Function<'_>, conditions: &[String]) -> Option<Candidate> {
    let (style, mut edits) = (checker(entry.spell(entry.decl.span)).or_else(|| checker(entry.text)), Vec::new());
    let is_preamble = |statement: &&Stmt| match &statement.kind {
        StmtKind::Assert(_) => true,
        StmtKind::Expr(expr) if matches!(expr.kind, ExprKind::Text | ExprKind::Str(_)) => true,
        _ => style.is_some_and(|(name, _)| entry.spell(statement.span).starts_with(name)),
    };
    let first = entry.decl.body().statements.iter().find(|statement| !is_preamble(statement))?;
    let raises = !has_word(entry.text, "assert") && entry.text.contains("raise ValueError");
    let lines = |condition: &String| match style {
        _ if entry.is_python && raises => {
            let step =
                entry.indent(first.span.start as usize).filter(|own| own.starts_with('\t')).map_or("    ", |_| "\t");
            vec![format!("if not ({condition}):"), format!("{step}raise ValueError(\"expected {condition}\")")]
        }
        _ if entry.is_python => vec![format!("assert {condition}")],
        Some((name, true)) => vec![format!("{name}({condition}, \"expected {condition}\");")],
        _ => vec![format!("{}({condition});", style.map_or("assert", |(name, _)| name))],
    };
    edits.push(entry.before(first, &Vec::from_iter(conditions.iter().flat_map(lines)))?);
    if !entry.is_python
        && style.is_none()
        && !["<cassert>", "<assert.h>"].iter().any(|header| entry.text.contains(header))
    {
        let start = entry.text.find("#include").filter(|&start| entry.indent(start) == Some("")).unwrap_or(0);
        edits.push(Edit::new(start..start, format!("#include <cassert>{}", entry.line_end())));
    }
    Some(Candidate::new(entry, edits))
}

/// The first macro or function that a text checks a condition with, and whether it is given a message.
fn checker(text: &str) -> Option<(&str, bool)> {
    let tokens = spellings(text);
    (1..tokens.len()).find_map(|open| {
        let (name, lower) = (tokens[open - 1], tokens[open - 1].to_lowercase());
        let checks =
            ["check", "assert", "enforce"].iter().any(|word| lower.contains(word)) && !lower.contains("static");
        let mut depth = 0;
        let inside = tokens[open..].iter().map_while(|&token| {
            depth += i32::from(token == "(") - i32::from(token == ")");
            (depth > 0).then_some((depth, token))
        });
        let outer =
            Vec::from_iter(inside.take(if checks { usize::MAX } else { 0 }).filter(|own| own.0 == 1).map(|own| own.1));
        let mut arguments = outer.split(|token| *token == ",");
        let is_condition =
            arguments.next()?.iter().any(|token| ["==", "<=", ">=", "is_contiguous", "is_cuda"].contains(token));
        is_condition.then(|| (name, arguments.next().is_some()))
    })
}
