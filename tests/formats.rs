//! What each format for CI holds, and that users' text stays text in it. `tests/tools` has the schema and the browser.
#![allow(clippy::unwrap_used)]

mod support;

use serde_json::{Value, json};
use support::{Scratch, finish, fixture, hostile};

fn document(scratch: &Scratch, format: &str) -> Value {
    serde_json::from_str(&scratch.run(&["check", "--format", format]).stdout).unwrap()
}

#[test]
fn sarif_has_help_routes_fingerprints_and_paths_from_the_repository() {
    let repo = Scratch::with("src/a.h", fixture("sample/strip_iterator.h"));
    repo.commit();
    let output = finish(repo.command(&["check", "--format", "sarif"]).current_dir(repo.path().join("src")));
    let run = &serde_json::from_str::<Value>(&output.stdout).unwrap()["runs"][0];
    let (result, finding) = (&run["results"][1], &repo.check(&[])["findings"][1]);
    let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!([&result["ruleId"], &rule["id"]], ["load-store-mismatch"; 2]);
    assert_eq!(rule["help"]["markdown"], repo.run(&["explain", "load-store-mismatch"]).stdout);
    assert_eq!(result["partialFingerprints"]["addrlint/v1"], finding["fingerprint"]);
    let region = json!({"startLine": 39, "startColumn": 21, "endLine": 39, "endColumn": 91});
    let artifact = json!({"uri": "src/a.h", "uriBaseId": "%SRCROOT%"});
    assert_eq!(result["locations"][0]["physicalLocation"], json!({"artifactLocation": artifact, "region": region}));
    assert_eq!(result["relatedLocations"][1]["physicalLocation"]["region"]["startLine"], 50);
    assert_eq!(result["partialFingerprints"]["primaryLocationLineHash"], finding["fingerprint"]);
    let message = result["message"]["text"].as_str().unwrap();
    assert!(message.contains("tile {{1, 0}}") && message.contains("[store() computes it here](2)"), "{message}");
}

#[cfg(unix)]
#[test]
fn sarif_names_the_file_that_a_link_leads_to() {
    let scratch = Scratch::with("real/text.txt", fixture("rules/offset-unit/bug.h"));
    std::os::unix::fs::symlink("real/text.txt", scratch.path().join("a.h")).unwrap();
    let location = &document(&scratch, "sarif")["runs"][0]["results"][0]["locations"][0];
    assert_eq!(location["physicalLocation"]["artifactLocation"]["uri"], "real/text.txt");
}

#[cfg(unix)]
#[test]
fn no_file_name_starts_a_workflow_command() {
    let scratch = Scratch::with("::error::a.h", fixture("rules/offset-unit/bug.h"));
    for format in ["text", "short"] {
        let text = scratch.run(&["check", "--format", format]).stdout;
        assert!(text.contains("a.h") && text.lines().all(|line| !line.trim_start().starts_with("::")), "{text}");
    }
}

#[cfg(unix)]
#[test]
fn users_text_stays_text_in_every_format() {
    let scratch = hostile::scratch();
    let print = |format| scratch.run(&["check", "--format", format]).stdout;
    for format in ["text", "short", "json", "sarif", "github", "gitlab", "html"] {
        let text = print(format);
        assert!(
            text.contains("A % 25 < script") || text.contains("A %25 25 <") || text.contains("A % 25 &lt;"),
            "{text}"
        );
        assert!(!text.contains(['\x1b', '\u{202e}']) && !text.contains("\n::error::"), "{format}: {text}");
    }
    assert_eq!(document(&scratch, "json")["findings"][0]["location"]["path"], hostile::NAME);
    assert_eq!(document(&scratch, "gitlab")[0]["location"]["path"], hostile::NAME);

    let sarif = document(&scratch, "sarif");
    let uri =
        sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap();
    assert!(uri.chars().all(|character| character.is_ascii_alphanumeric() || "%/.".contains(character)), "{uri}");
    assert_eq!(percent_encoding::percent_decode_str(uri).decode_utf8().unwrap(), hostile::NAME);

    // As the runner reads it: one line, properties up to the second `::`, parted by commas.
    let github = print("github");
    let properties = github.strip_prefix("::error ").unwrap().split_once("::").unwrap().0;
    let file = properties.split(',').find_map(|property| property.strip_prefix("file=")).unwrap();
    assert_eq!(
        percent_encoding::percent_decode_str(file).decode_utf8().unwrap(),
        hostile::NAME.replace('\x1b', "\u{fffd}")
    );
    assert_eq!((github.lines().count(), properties.split(',').count()), (1, 6));

    let html = print("html");
    assert_eq!((html.matches("<script").count(), html.matches("<img").count()), (1, 0));
    assert!(html.contains("&lt;img src=x"));
}

#[test]
fn a_file_that_was_skipped_shows_in_each_report() {
    let scratch = Scratch::with("blob.h", b"\0");
    for format in ["sarif", "github", "gitlab", "html"] {
        assert!(scratch.run(&["check", "--format", format]).stdout.contains("binary file"), "{format}");
    }
}

#[test]
fn completions_know_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Scratch::new().run(&["completions", shell]).stdout;
        assert!(script.contains("write-baseline") && script.contains("confirm"), "{shell}");
    }
}
