//! The language server, driven as an editor drives it. `tests/tools` has the real Neovim.
#![allow(clippy::unwrap_used)]

mod support;

use serde_json::{Value, json};
use support::lsp::Editor;
use support::{Scratch, fixture, repository, scaled_by_macro};

const BUG: &str = "rules/offset-unit/bug.h";

fn lines(diagnostics: &[Value]) -> Vec<u64> {
    diagnostics.iter().map(|diagnostic| diagnostic["range"]["start"]["line"].as_u64().unwrap() + 1).collect()
}

fn hover(editor: &mut Editor, name: &str, line: u64) -> Value {
    let params = json!({"textDocument": {"uri": editor.uri(name)}, "position": {"line": line - 1, "character": 0}});
    editor.request("textDocument/hover", params)
}

fn actions(editor: &mut Editor, name: &str, line: u64, mut context: Value) -> Vec<Value> {
    context["diagnostics"] = json!([]);
    let at = json!({"line": line - 1, "character": 0});
    let params =
        json!({"textDocument": {"uri": editor.uri(name)}, "range": {"start": at, "end": at}, "context": context});
    editor.request("textDocument/codeAction", params)["result"].as_array().unwrap().clone()
}

fn apply(text: &str, action: &Value) -> String {
    let mut units: Vec<u16> = text.encode_utf16().collect();
    let offset = |at: &Value| {
        let before = text.split_inclusive('\n').take(at["line"].as_u64().unwrap() as usize);
        before.map(|line| line.encode_utf16().count()).sum::<usize>() + at["character"].as_u64().unwrap() as usize
    };
    for edit in action["edit"]["documentChanges"][0]["edits"].as_array().unwrap().iter().rev() {
        units.splice(
            offset(&edit["range"]["start"])..offset(&edit["range"]["end"]),
            edit["newText"].as_str().unwrap().encode_utf16(),
        );
    }
    String::from_utf16(&units).unwrap()
}

#[test]
fn the_server_and_the_command_line_agree_on_every_rule() {
    let scratch = Scratch::new();
    for folder in ["examples", "panels", "rules", "sample"] {
        scratch.copy_in(&repository().join("fixtures").join(folder), folder);
    }
    scratch.write("addrlint.toml", "rules = ['panels/panels.toml']\npedantic = true\n");
    let mut editor = Editor::start(&scratch);
    editor.open("keeps the project loaded.h", "");
    let entries = walkdir::WalkDir::new(scratch.path()).into_iter().map(|entry| entry.unwrap().into_path());
    let mut compared = 0;
    for path in
        entries.filter(|path| path.extension().is_some_and(|extension| extension != "toml" && extension != "md"))
    {
        let name = path.strip_prefix(scratch.path()).unwrap().to_str().unwrap();
        let (diagnostics, document) = (editor.open(name, &scratch.read(name)), scratch.check(&[name]));
        let findings = document["findings"].as_array().unwrap();
        let unchecked = ["partly_parsed", "skipped"].map(|key| document["summary"][key].as_array().unwrap().len());
        assert_eq!(diagnostics.len(), findings.len() + unchecked[0] + unchecked[1], "{name}");
        for (diagnostic, finding) in diagnostics.iter().zip(findings) {
            let related = finding["related"].as_array().unwrap();
            let place = &[finding].into_iter().chain(related).find(|place| place["location"]["path"] == name).unwrap()
                ["location"];
            let at = |line: &str, column: &str| json!({"line": place[line].as_u64().unwrap() - 1, "character": place[column].as_u64().unwrap() - 1});
            assert_eq!(
                diagnostic["range"],
                json!({"start": at("line", "column"), "end": at("end_line", "end_column")}),
                "{name}"
            );
            assert_eq!(
                [&diagnostic["code"], &diagnostic["data"]["fingerprint"]],
                [&finding["rule"], &finding["fingerprint"]]
            );
            assert_eq!(diagnostic["message"].as_str().unwrap().lines().next(), finding["message"].as_str(), "{name}");
            assert_eq!(diagnostic["relatedInformation"].as_array().unwrap().len(), related.len(), "{name}");
            compared += 1;
        }
        editor.close(name);
    }
    assert!(compared > 20);
}

#[test]
fn positions_count_utf16_units_in_both_directions() {
    let text = fixture(BUG).replace("at += n;", "/*\u{1f600}\u{e9}*/at += n;").replace('\n', "\r\n");
    let (scratch, name) = (Scratch::new(), "never saved 100%.h");
    let mut editor = Editor::start(&scratch);
    let at = |character: u32| json!({"line": 22, "character": character});
    assert_eq!(editor.open(name, &text)[0]["range"], json!({"start": at(11), "end": at(18)}));
    let (change, _) = editor.change(name, json!({"range": {"start": at(17), "end": at(18)}, "text": "bytes(n)"}));
    editor.send(&[change]);
    assert!(editor.diagnostics(name).is_empty());
    let hover =
        editor.request("textDocument/hover", json!({"textDocument": {"uri": editor.uri(name)}, "position": at(0)}));
    assert!(hover["result"]["contents"]["value"].as_str().unwrap().contains("// held: add_pointer_offset"), "{hover}");
}

#[test]
fn a_document_is_checked_again_when_an_included_file_changes() {
    let scratch = Scratch::with("scale.h", "#define SCALE(n) bytes(n)\n");
    scratch.write("middle.h", "#include \"scale.h\"\n");
    let mut editor = Editor::start(&scratch);
    assert!(editor.open("a.h", &scaled_by_macro("#include \"middle.h\"")).is_empty());
    editor.open("scale.h", "#define SCALE(n) (n)\n");
    assert_eq!(lines(&editor.diagnostics("a.h")), [24]);
    editor.close("scale.h");
    assert!(editor.diagnostics("a.h").is_empty());
    // On disk, and with no word from the editor.
    scratch.write("scale.h", "#define SCALE(n) (n)\n");
    assert_eq!(lines(&editor.diagnostics("a.h")), [24]);
}

#[test]
fn a_document_is_checked_again_when_the_configuration_changes() {
    let scratch = Scratch::with("a.h", fixture(BUG));
    scratch.run(&["check", "--write-baseline", "known.json"]);
    let mut editor = Editor::start(&scratch);
    assert_eq!(lines(&editor.open("a.h", &fixture(BUG))), [23]);
    let mut configure = |text: &str| {
        scratch.write("next", text);
        std::fs::rename(scratch.path().join("next"), scratch.path().join("addrlint.toml")).unwrap();
        editor.diagnostics("a.h")
    };
    assert!(configure("baseline = 'known.json'").is_empty());
    assert!(
        configure("exlude = []")[0]["message"].as_str().unwrap().contains("not checked: addrlint.toml:1: unknown key")
    );
    assert!(configure("exclude = ['a.h']").is_empty());
    assert_eq!(lines(&configure("")), [23]);
}

#[test]
fn a_finding_shows_in_the_file_that_inherits_it() {
    let text = fixture("causes/wrapped_bug.h");
    let (inner, outer) = text.split_at(text.rfind("template").unwrap());
    let scratch = Scratch::with("inner.h", inner);
    let mut editor = Editor::start(&scratch);
    let diagnostic = &editor.open("outer.h", &format!("#include \"inner.h\"\n{outer}"))[0];
    assert!(diagnostic["message"].as_str().unwrap().ends_with("The cause is at inner.h:21"), "{diagnostic}");
    assert_eq!(diagnostic["relatedInformation"][0]["location"]["uri"], editor.uri("inner.h"));
}

#[test]
fn hover_on_an_entry_point_gives_its_contract() {
    let scratch = Scratch::new();
    scratch.copy_in(&support::repository().join("tests/data/extension"), "");
    let mut editor = Editor::start(&scratch);
    editor.open("ops.py", &scratch.read("ops.py"));
    let shown = hover(&mut editor, "ops.py", 6)["result"]["contents"]["value"].take();
    assert!(shown.as_str().unwrap().contains("UNCHECKED  alignment  x.data_ptr() % 16 == 0"), "{shown}");
}

#[test]
fn hover_gives_the_formula_and_its_unit() {
    let scratch = Scratch::new();
    let mut editor = Editor::start(&scratch);
    let flagged = editor.open("a.h", &fixture("sample/strip_iterator.h"))[1]["range"]["start"]["line"].as_u64();
    let mut hover = |line: u64| {
        let params = json!({"textDocument": {"uri": editor.uri("a.h")}, "position": {"line": line, "character": 8}});
        editor.request("textDocument/hover", params)["result"].take()
    };
    assert!(
        hover(38)["contents"]["value"]
            .as_str()
            .unwrap()
            .contains("it.load(frag, t);  ->  byte 48*stride*t[1] + 64*t[0]")
    );
    let hiding = hover(flagged.unwrap())["contents"]["value"].take();
    assert!(hiding.as_str().unwrap().contains("is hidden when ThreadMap::kElementsPerAccess == 1"), "{hiding}");
    assert_eq!([hover(0), hover(u32::MAX.into())], [Value::Null, Value::Null]);
}

#[test]
fn a_kernel_is_judged_with_its_unsaved_launch_and_has_formulas_too() {
    let kernel = "__global__ void fill(float *y) {\n  y[blockIdx.x * blockDim.x + threadIdx.x] = 0;\n}\n";
    let launch =
        |blocks| format!("#include \"fill.cuh\"\nvoid run(float *y, int n) {{ fill<<<{blocks}, 256>>>(y); }}\n");
    let scratch = Scratch::with("fill.cuh", kernel);
    scratch.write("run.cu", launch("4"));
    let mut editor = Editor::start(&scratch);
    assert!(editor.open("fill.cuh", kernel).is_empty());
    editor.open("run.cu", &launch("(n + 255) / 256"));
    assert_eq!(lines(&editor.diagnostics("fill.cuh")), [2]);
    for name in ["fill.cuh", "run.cu"] {
        let params = json!({"textDocument": {"uri": editor.uri(name)}, "position": {"line": 1, "character": 2}});
        let hover = editor.request("textDocument/hover", params);
        assert!(hover["result"]["contents"]["value"].as_str().unwrap().contains("writes y at byte "), "{hover}");
    }
}

#[test]
fn actions_fix_or_suppress_a_finding() {
    let (scratch, text) = (Scratch::new(), fixture("sample/strip_iterator.h").replace('\n', "\r\n"));
    let mut editor = Editor::start(&scratch);
    editor.open("a.h", &text);
    assert!(actions(&mut editor, "a.h", 1, json!({})).is_empty());
    let offered = actions(&mut editor, "a.h", 26, json!({}));
    let all = actions(&mut editor, "a.h", 1, json!({"only": ["source.fixAll"]}));
    let [fixed, suppressed, all_fixed] = [&offered[0], &offered[1], &all[0]].map(|action| apply(&text, action));
    assert_eq!(fixed, text.replace("+= count;", "+= to_bytes(count);"));
    assert!(suppressed.contains("\r\n    // addrlint: ignore[offset-unit] TODO: say why\r\n    cursor_ += count;"));
    assert_eq!(
        [fixed, suppressed, all_fixed].map(|edited| lines(&editor.edit("a.h", &edited))),
        [vec![39], vec![40], vec![]]
    );

    // No proposer can mend this one.
    editor.edit("a.h", &fixture("rules/ignored-offset/bug.h"));
    let offered = actions(&mut editor, "a.h", 22, json!({}));
    assert_eq!((offered.len(), &offered[0]["title"]), (1, &"Suppress ignored-offset here".into()));
}

#[test]
fn a_suppression_does_not_cut_a_continued_line_of_python() {
    let whole = fixture("examples/elementwise.py");
    let text = whole.split("def stale_tile").next().unwrap();
    let text =
        text.replace("double[(x.numel() // 256,)]", "blocks = \\\n        x.numel() // 256\n    double[(blocks,)]");
    let scratch = Scratch::new();
    let mut editor = Editor::start(&scratch);
    assert_eq!(lines(&editor.open("a.py", &text)), [24]);
    let suppressed = apply(&text, actions(&mut editor, "a.py", 24, json!({})).last().unwrap());
    assert!(
        suppressed.contains("\n    # addrlint: ignore[dropped-tail] TODO: say why\n    blocks = \\\n"),
        "{suppressed}"
    );
    assert!(editor.edit("a.py", &suppressed).is_empty());
}

/// Each version has its finding on another line, so a result that was sent for the wrong one would show.
#[test]
fn a_burst_of_edits_never_gives_a_stale_result() {
    let scratch = Scratch::new();
    let mut editor = Editor::start(&scratch);
    editor.open("a.h", &fixture(BUG));
    let burst: Vec<_> =
        (1..=300).map(|shift| editor.change("a.h", json!({"text": "\n".repeat(shift) + &fixture(BUG)}))).collect();
    editor.send(&Vec::from_iter(burst.iter().map(|(message, _)| message.clone())));
    let mut shifts = vec![0];
    while shifts.last() != Some(&300) {
        let published = editor.published("a.h");
        let shift = burst.iter().position(|(_, version)| published["version"] == *version).unwrap() as u64 + 1;
        assert_eq!(lines(published["diagnostics"].as_array().unwrap()), [23 + shift]);
        shifts.push(shift);
    }
    assert!(shifts.is_sorted() && shifts.len() < 150, "{shifts:?}");
}

#[test]
fn half_typed_code_keeps_the_other_findings() {
    let (scratch, text) = (Scratch::new(), fixture("sample/strip_iterator.h"));
    let mut editor = Editor::start(&scratch);
    editor.open("a.h", &text);
    let typed = "if (tile.strided() > 0) { row[0] = to_bytes(\"x\"[0]); }";
    for end in 0..=typed.len() {
        let found =
            lines(&editor.edit("a.h", &text.replace("    row += ", &format!("{}\n    row += ", &typed[..end]))));
        let braces_are_open = typed[..end].matches(['{', '}']).count() == 1;
        assert!(found.contains(&26) || braces_are_open, "{}", &typed[..end]);
    }
    (0..text.len()).step_by(37).for_each(|end| drop(editor.edit("a.h", &text[..end])));
    assert!(editor.edit("a.h", "\0")[0]["message"].as_str().unwrap().contains("binary file"));
    assert_eq!(lines(&editor.edit("a.h", &text)), [26, 39]);
}

#[test]
fn bad_messages_get_errors_and_the_server_goes_on() {
    let scratch = Scratch::new();
    let mut editor = Editor::start(&scratch);
    for (body, id, code) in [
        ("{not JSON", Value::Null, -32700),
        ("[]", Value::Null, -32600),
        (r#"{"jsonrpc": "2.0", "id": "a"}"#, json!("a"), -32600),
        (r#"{"jsonrpc": "2.0", "id": 5000000000, "method": 1}"#, json!(5_000_000_000_i64), -32600),
    ] {
        editor.send(&[r#"{"jsonrpc": "2.0", "id": 1, "result": null}"#.into(), body.into()]);
        let response = editor.wait_for(|message| message.get("error").is_some());
        assert_eq!((response.get("id"), &response["error"]["code"]), (Some(&id), &json!(code)), "{body}");
    }
    let untitled = json!({"uri": "untitled:1", "languageId": "cpp", "version": 0, "text": ""});
    editor.notify("textDocument/didOpen", json!({"textDocument": untitled}));
    editor.notify("textDocument/didChange", json!(7));
    assert_eq!(editor.request("textDocument/rename", json!({}))["error"]["code"], -32601);
    assert_eq!(editor.request("textDocument/hover", json!({}))["error"]["code"], -32602);
    assert_eq!(lines(&editor.open("a.h", &fixture(BUG))), [23]);
    assert!(editor.request("shutdown", Value::Null)["error"].is_null());
    editor.notify("exit", Value::Null);
    assert_eq!(editor.server.wait().unwrap().code(), Some(0));

    let mut abandoned = Editor::start(&scratch);
    drop(abandoned.server.stdin.take());
    assert_eq!(abandoned.server.wait().unwrap().code(), Some(1));
}

#[test]
fn requests_are_served_only_between_initialize_and_shutdown() {
    let scratch = Scratch::new();
    let mut editor = Editor::connect(&scratch);
    let early = json!({"uri": editor.uri("early.h"), "languageId": "cpp", "version": 0, "text": fixture(BUG)});
    editor.notify("textDocument/didOpen", json!({"textDocument": early}));
    assert_eq!(hover(&mut editor, "early.h", 23)["error"]["code"], -32002);
    editor.initialize(json!({}));
    assert_eq!(hover(&mut editor, "early.h", 23).get("result"), Some(&Value::Null));
    assert_eq!(editor.request("initialize", json!({"capabilities": {}}))["error"]["code"], -32600);
    assert_eq!(editor.request("shutdown", Value::Null).get("result"), Some(&Value::Null));
    assert_eq!(hover(&mut editor, "early.h", 23)["error"]["code"], -32600);
    assert!(editor.backlog.is_empty(), "{:?}", editor.backlog);

    let mut hasty = Editor::start(&scratch);
    hasty.notify("exit", Value::Null);
    assert_eq!(hasty.server.wait().unwrap().code(), Some(1));
}

#[test]
fn a_client_gets_only_what_it_declares() {
    let scratch = Scratch::new();
    let mut editor = Editor::connect(&scratch);
    assert!(editor.initialize(json!({})).get("codeActionProvider").is_none());
    let diagnostic = &editor.open("a.h", &fixture("sample/strip_iterator.h"))[1];
    assert!(diagnostic.get("relatedInformation").is_none(), "{diagnostic}");
    assert!(diagnostic["message"].as_str().unwrap().contains("\na.h:"), "{diagnostic}");
    assert!(actions(&mut editor, "a.h", 26, json!({})).is_empty());
    let contents = &hover(&mut editor, "a.h", 39)["result"]["contents"];
    assert!(contents["kind"] == "plaintext" && !contents["value"].as_str().unwrap().contains("```"), "{contents}");
    assert!(editor.backlog.is_empty(), "{:?}", editor.backlog);

    let mut watcher = Editor::connect(&scratch);
    watcher.initialize(json!({"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": true}}}));
    let request = watcher.wait_for(|message| message["method"] == "client/registerCapability");
    assert_eq!(
        request["params"]["registrations"][0]["registerOptions"]["watchers"][1]["globPattern"],
        "**/addrlint.toml"
    );
}

#[test]
fn a_client_without_action_literals_gets_commands() {
    let (scratch, text) = (Scratch::new(), fixture(BUG));
    let mut editor = Editor::connect(&scratch);
    let offer =
        editor.initialize(json!({"workspace": {"applyEdit": true, "workspaceEdit": {"documentChanges": true}}}));
    editor.open("a.h", &text);
    let command = actions(&mut editor, "a.h", 23, json!({})).remove(0);
    assert_eq!(offer["codeActionProvider"], true);
    assert_eq!(offer["executeCommandProvider"]["commands"], json!([command["command"]]));

    let params = json!({"command": command["command"], "arguments": command["arguments"]});
    assert!(editor.request("workspace/executeCommand", params.clone())["error"].is_null());
    let request = editor.wait_for(|message| message["method"] == "workspace/applyEdit");
    assert!(editor.edit("a.h", &apply(&text, &request["params"])).is_empty());
    // The command is for the text as it was.
    assert_eq!(editor.request("workspace/executeCommand", params)["error"]["code"], -32801);
}

#[test]
fn kinds_of_action_are_matched_by_whole_parts() {
    let scratch = Scratch::new();
    let mut editor = Editor::start(&scratch);
    editor.open("a.h", &fixture(BUG));
    let counts = ["quick", "quickfix", "source.fix", "source"]
        .map(|kind| actions(&mut editor, "a.h", 23, json!({"only": [kind]})).len());
    assert_eq!(counts, [0, 2, 0, 1]);
}

#[test]
fn half_of_a_surrogate_pair_loses_no_edit() {
    let scratch = Scratch::new();
    let mut editor = Editor::start(&scratch);
    assert!(editor.open("a.h", "").is_empty());
    for half in [r"\ud83d", r"\uDE00"] {
        let text = fixture(BUG).replace("at += n;", "/*HALF*/at += n;");
        let (change, _) = editor.change("a.h", json!({"text": text}));
        editor.send(&[change.replace("HALF", half)]);
        assert_eq!(editor.diagnostics("a.h")[0]["range"]["start"], json!({"line": 22, "character": 9}));
    }
}

#[test]
fn a_byte_order_mark_counts_on_the_first_line_only() {
    let code: Vec<String> = fixture(BUG).lines().map(|line| line.split("//").next().unwrap().into()).collect();
    let code: Vec<&str> = code.iter().map(String::as_str).filter(|line| !line.starts_with('#')).collect();
    let scratch = Scratch::new();
    let mut editor = Editor::start(&scratch);
    editor.open("a.h", "");
    for start in ["\u{feff}", "\u{feff}\n", ""] {
        let text = format!("{start}{}", code.join(" "));
        let range = editor.edit("a.h", &text)[0]["range"].take();
        let number = |value: &Value| value.as_u64().unwrap() as usize;
        let line: Vec<u16> = text.lines().nth(number(&range["start"]["line"])).unwrap().encode_utf16().collect();
        let marked = &line[number(&range["start"]["character"])..number(&range["end"]["character"])];
        assert_eq!(String::from_utf16(marked).unwrap(), "at += n");

        let offered = actions(&mut editor, "a.h", text.lines().count() as u64, json!({}));
        assert_eq!(offered.len(), 2);
        let [fixed, suppressed] = [0, 1].map(|index| apply(&text, &offered[index]));
        assert!(fixed.starts_with(start) && editor.edit("a.h", &fixed).is_empty(), "{fixed}");
        assert!(suppressed.starts_with(&format!("{start} // addrlint")), "{suppressed}");
    }
}

#[test]
fn a_file_that_is_checked_in_part_says_so() {
    let (scratch, text) = (Scratch::new(), fixture(BUG));
    let mut editor = Editor::start(&scratch);
    let broken = format!("{text}\n__global__ void fill(float *y) {{ y[threadIdx.x] = = 0; }}\n");
    let diagnostics = editor.open("a.h", &broken);
    assert_eq!(lines(&diagnostics), [23, 1]);
    assert!(diagnostics[1]["message"].as_str().unwrap().starts_with("a.h is checked in part"), "{}", diagnostics[1]);
    assert_eq!(lines(&editor.edit("a.h", &text)), [23]);
}

#[test]
fn an_edit_among_many_launches_is_answered_from_round_inputs_first() {
    let launch = |name: &str, test: &str| {
        format!(
            "__global__ void {name}(float *x, int mode) {{
  __shared__ float s[64];
  s[threadIdx.x] = 1.f;
  \
             if ({test}) x[threadIdx.x] = s[threadIdx.x ^ 1];
}}
void run_{name}(float *x, int mode) {{ {name}<<<1, 64>>>(x, mode); }}
"
        )
    };
    let others = launch("a", "mode == 1") + &launch("b", "false") + &launch("c", "false");
    let text = |test: &str| others.clone() + &launch("d", test);
    let lines = |found: Vec<Value>| Vec::from_iter(found.iter().map(|own| own["range"]["start"]["line"].clone()));
    let scratch = Scratch::with("a.cu", text("false"));
    let mut editor = Editor::start(&scratch);
    assert_eq!(lines(editor.open("a.cu", &text("false"))), [3]);
    assert_eq!(lines(editor.edit("a.cu", &text("true"))), [21]);
    assert_eq!(lines(editor.diagnostics("a.cu")), [3, 21]);
    // Round inputs show nothing new, so the answer is the full one.
    assert_eq!(lines(editor.edit("a.cu", &text("false"))), [3]);
}
