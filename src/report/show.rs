//! What `show` prints: every check's verdict for a file, and totals for a folder.

use std::collections::BTreeMap;

use super::{place, printable, summary};
use crate::analysis::{Check, Class, Kind, Location, Results, Simulation, Status, Tally, Verdict};

/// Each class with its instances, verdicts and formulas. With a line, only the class or method that holds it.
pub fn show_classes(results: &Results, line: Option<usize>) -> String {
    let holds = |(first, last): (usize, usize)| line.is_none_or(|line| (first..=last).contains(&line));
    let mut text = String::new();
    for class in results.classes.iter().filter(|class| holds(class.lines) || runs(results, class, line)) {
        text += &format!("{}\n", title(class));
        // A line that is indented already says more of the instance above it.
        let lead = |line: &str| if line.starts_with(' ') { "  " } else { "  as " };
        text.extend(class.instances.iter().map(|instance| format!("{}{}\n", lead(instance), printable(instance))));
        text.extend(class.simulation.iter().map(|simulation| simulated(results, simulation, line)));
        let own: Vec<&Check> =
            class.checks.iter().filter(|check| line.is_some() && check.lines.is_some_and(holds)).collect();
        text.extend(if own.is_empty() { class.checks.iter().collect() } else { own }.into_iter().map(check));
        text += "\n";
    }
    if text.is_empty() {
        text += "There is no kernel or launch here, and no function whose name mirrors another's or states a unit.\n\n";
    }
    text + &includes(results) + &summary(results)
}

/// Whether a place in the file that is shown holds a line.
fn spans(results: &Results, location: &Location, line: usize) -> bool {
    results.selected.contains_key(&location.absolute) && (location.start.line..=location.end.line).contains(&line)
}

/// Whether a launch leads to a line, which is in its kernel or in a function that made an access for it.
fn runs(results: &Results, class: &Class, line: Option<usize>) -> bool {
    let mut places = class.simulation.iter().flat_map(|simulation| simulation.kernel.iter().chain(&simulation.reached));
    places.any(|location| line.is_some_and(|line| spans(results, location, line)))
}

fn simulated(results: &Results, simulation: &Simulation, line: Option<usize>) -> String {
    let mut lines = vec![format!("  {:<14}  in the simulator", simulation.status.name())];
    let is_in_kernel = |line: &usize| simulation.kernel.as_ref().is_some_and(|kernel| spans(results, kernel, *line));
    let is_reached = |line: &usize| simulation.reached.iter().any(|access| spans(results, access, *line));
    if let Some(line) = line.filter(|line| is_in_kernel(line) || is_reached(line)) {
        let said = match (is_reached(&line), simulation.status) {
            (true, _) => "its accesses ran",
            (false, Status::Ran) => {
                "no access ran there: it has none, or none of the inputs that were tried leads to it"
            }
            (false, _) => "no access ran there",
        };
        lines.push(format!("{:20}line {line}: {said}", ""));
    }
    for (reason, location) in &simulation.gaps {
        let location = location.as_ref().map_or(String::new(), |location| format!(", at {}", place(location)));
        lines.push(format!("{:20}{reason}{location}", ""));
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn title(class: &Class) -> String {
    let condition = class.build.condition.as_ref().map_or(String::new(), |condition| format!(" under #if {condition}"));
    let kind = if class.kind == Kind::Launch { "launch of " } else { "" };
    printable(&format!("{} {kind}{}{condition}", place(&class.location), class.name))
}

fn check(check: &Check) -> String {
    let mut lines = vec![format!("  {:<14}  {}", check.verdict.name(), check.law)];
    if let Some((reason, location)) = &check.reason {
        lines.push(format!(
            "{:20}{reason}{}",
            "",
            location.as_ref().map_or(String::new(), |location| format!(", at {}", place(location)))
        ));
    }
    lines.extend(check.formulas.iter().map(|(route, formula)| format!("{:20}{route}  ->  byte {formula}", "")));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// The verdicts by class and by law, and the commonest reasons for checks that were not decided.
pub fn show_totals(results: &Results) -> String {
    let row = |tally: Tally, name: &str| {
        Verdict::ALL.map(|verdict| format!("{:>9}", tally.get(verdict))).concat() + "  " + name + "\n"
    };
    let head =
        |name: &str| format!("{:>9}{:>9}{:>9}{:>9}{:>9}  {name}\n", "held", "sampled", "violated", "unknown", "n/a");
    let mut text = head("class");
    text.extend(results.classes.iter().map(|class| row(Tally::of(&class.checks), &title(class))));

    let launches: Vec<&Class> = results.classes.iter().filter(|class| class.kind == Kind::Launch).collect();
    if !launches.is_empty() {
        let unbound: Vec<String> = launches
            .iter()
            .filter_map(|launch| Some(format!("  {}: {}\n", title(launch), launch.unbound.as_ref()?)))
            .collect();
        text += &format!(
            "\n{} of {} launches are bound.\n{}",
            launches.len() - unbound.len(),
            launches.len(),
            unbound.concat()
        );
    }

    let unfinished = results.launches().filter(|(_, simulation)| simulation.status != Status::Ran);
    for (index, (class, simulation)) in unfinished.enumerate() {
        text += if index == 0 { "\nNot simulated in full:\n" } else { "" };
        text += &format!("{}\n{}", title(class), simulated(results, simulation, None));
    }

    let undecided =
        results.classes.iter().filter(|class| matches!(class.kind, Kind::Class | Kind::Pair) && class.is_undecided());
    for (index, class) in undecided.enumerate() {
        let (reason, location) = class
            .checks
            .iter()
            .filter(|check| check.verdict == Verdict::Unknown)
            .find_map(|check| check.reason.clone())
            .unwrap_or_default();
        let location = location.map_or(String::new(), |location| format!(", at {}", place(&location)));
        text += &format!(
            "{}  {}: {}\n",
            if index == 0 { "\nNot checked:\n" } else { "" },
            title(class),
            printable(&(reason + &location))
        );
    }

    let checks = || results.classes.iter().flat_map(|class| &class.checks);
    let mut by_law: BTreeMap<String, Vec<&Check>> = BTreeMap::new();
    checks().for_each(|check| by_law.entry(general(check)).or_default().push(check));
    text += &format!("\n{}", head("law"));
    text.extend(by_law.into_iter().map(|(law, checks)| row(Tally::of(checks), &printable(&law))));

    for verdict in [Verdict::Unknown, Verdict::NotApplicable] {
        let mut reasons: BTreeMap<&str, (usize, Option<String>)> = BTreeMap::new();
        for (reason, location) in
            checks().filter(|check| check.verdict == verdict).filter_map(|check| check.reason.as_ref())
        {
            let entry = reasons.entry(reason).or_default();
            *entry = (entry.0 + 1, entry.1.take().or(location.as_ref().map(place)));
        }
        let mut reasons: Vec<_> = reasons.into_iter().collect();
        reasons.sort_by_key(|(_, (times, _))| std::cmp::Reverse(*times));
        if !reasons.is_empty() {
            text += &format!("\nReasons for {}:\n", verdict.name());
        }
        for (reason, (times, first)) in reasons {
            text += &format!(
                "{times:>9}  {}{}\n",
                printable(reason),
                first.map_or(String::new(), |first| format!(" (first at {first})"))
            );
        }
    }
    text + "\n" + &includes(results) + &summary(results)
}

/// A kernel's check without the user's names and layouts, so that checks of one kind are counted together.
fn general(check: &Check) -> String {
    check.pattern.map_or_else(|| check.law.clone(), |pattern| pattern.replace("`{}`", "X").replace("{}", "X"))
}

fn includes(results: &Results) -> String {
    let missing: Vec<String> = results.summary.unresolved_includes.iter().map(|include| printable(include)).collect();
    if missing.is_empty() { String::new() } else { format!("Unresolved includes: {}\n\n", missing.join(", ")) }
}
