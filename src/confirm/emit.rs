//! Reproducers: one source file for each finding, which builds without addrlint.

use std::path::{Path, PathBuf};

use super::backend::{HOST_FLAGS, TRAP_FLAGS, search_flags};
use super::{entry, launch, source};
use crate::analysis::Finding;
use crate::findings::Plan;
use crate::packs::Packs;
use crate::source::is_python;

/// The file's name and text, if the finding can be run.
pub fn reproducer(packs: &Packs, finding: &Finding, cuda_includes: &[PathBuf]) -> Option<(String, String)> {
    let (plan, build) = finding.plan.as_ref()?;
    if let Plan::Launch(plan) = &**plan
        && let Some(script) = &plan.python
    {
        let name = file_name(finding, "py")?;
        let head = [title(finding), String::new(), format!("Run it with: python3 {name}")];
        return Some((name, comment("#", &head) + &launch::script::probe(plan, script)));
    }
    let (program, guide, host_flags) = match &**plan {
        Plan::Law(both) => (
            source::probe(packs, build, &both.each_ref()).ok()? + "\n" + source::REPRODUCER,
            "The routes are in `addrlint_0::Case`, and the same at values that hide the bug in `addrlint_1::Case`.",
            HOST_FLAGS.to_vec(),
        ),
        Plan::Launch(plan) => (
            launch::reproducer(plan),
            "`addrlint_launch_0` calls the kernel at the witness, and any `addrlint_launch_1` at values that hide the bug.",
            [&["-fwrapv"][..], if plan.traps { &TRAP_FLAGS[..] } else { &[] }, &HOST_FLAGS].concat(),
        ),
        Plan::Impossible(_) => return None,
    };
    let name = file_name(finding, "cu")?;
    let flags = |cuda: &[PathBuf]| search_flags(build, cuda).iter().map(|flag| quoted(flag) + " ").collect::<String>();
    let head = [
        title(finding),
        String::new(),
        guide.into(),
        "Build and run on a GPU, or on the host:".into(),
        format!("  nvcc -std=c++17 -w -arch=native {}{name} -o reproducer && ./reproducer", flags(&[])),
        format!("  g++ {} {}{name} -o reproducer && ./reproducer", host_flags.join(" "), flags(cuda_includes)),
    ];
    Some((name, comment("//", &head) + &program))
}

/// The same for the program that calls the finding's entry point.
pub fn caller(finding: &Finding) -> Option<(String, String)> {
    let (call, build) = finding.call.as_ref()?;
    let name = |extension| file_name(finding, extension).map(|name| name.replacen('.', "_entry.", 1));
    if is_python(&call.path) {
        let name = name("py")?;
        let head = [title(finding), String::new(), format!("Run it with: python3 {name}")];
        return Some((name, comment("#", &head) + &entry::script::text(call)));
    }
    let (name, flags) =
        (name("cu")?, search_flags(build, &[]).iter().map(|flag| quoted(flag) + " ").collect::<String>());
    let run = format!("{} ./reproducer", entry::program::command(call));
    let build = format!("  nvcc {} {flags}{name} -o reproducer && {run}", entry::program::FLAGS.join(" "));
    let head = [title(finding), String::new(), "Build and run on a GPU:".into(), build];
    Some((name, comment("//", &head) + &entry::program::text(call)))
}

fn file_name(finding: &Finding, extension: &str) -> Option<String> {
    let stem = Path::new(&finding.location.path).file_stem()?.to_string_lossy();
    let stem = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    Some(format!("{stem}_{}_{}.{extension}", finding.location.start.line, &finding.fingerprint[..6]))
}

fn title(finding: &Finding) -> String {
    format!("{}:{}: {} [{}]", finding.location.path, finding.location.start.line, finding.message, finding.rule)
}

fn comment(mark: &str, lines: &[String]) -> String {
    // A line break or a final backslash in a path would end or extend the comment.
    let line = |line: &String| {
        format!("{mark} {}", line.replace(char::is_control, "?")).trim_end().trim_end_matches('\\').to_string() + "\n"
    };
    lines.iter().map(line).collect::<String>() + "\n"
}

fn quoted(word: &str) -> String {
    let plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=+".contains(c));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
