//! An editor's side of the language server protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use super::Scratch;

/// Only so that a server that hangs fails the test.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Editor {
    pub server: Child,
    root: PathBuf,
    inbox: Receiver<Value>,
    /// Messages that came while an answer was awaited.
    pub backlog: Vec<Value>,
    count: i64,
}

impl Editor {
    /// An editor that can do all that the server asks about.
    pub fn start(scratch: &Scratch) -> Editor {
        let mut editor = Editor::connect(scratch);
        editor.initialize(json!({
            "workspace": {"workspaceEdit": {"documentChanges": true}},
            "textDocument": {
                "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}},
                "hover": {"contentFormat": ["markdown", "plaintext"]},
                "publishDiagnostics": {"relatedInformation": true},
            },
        }));
        editor
    }

    /// Starts the server, and says nothing to it.
    pub fn connect(scratch: &Scratch) -> Editor {
        let mut server = scratch.command(&["lsp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, inbox) = channel();
        std::thread::spawn(move || {
            let mut header = String::new();
            while output.read_line(&mut header).unwrap() > 0 {
                let mut body =
                    vec![0; 2 + header.strip_prefix("Content-Length: ").unwrap().trim().parse::<usize>().unwrap()];
                output.read_exact(&mut body).unwrap();
                let _ = sender.send(serde_json::from_slice(&body).unwrap());
                header.clear();
            }
        });
        Editor { server, root: scratch.path().into(), inbox, backlog: Vec::new(), count: 0 }
    }

    /// Gives the server's capabilities.
    pub fn initialize(&mut self, capabilities: Value) -> Value {
        let params = json!({"processId": null, "rootUri": self.uri(""), "capabilities": capabilities});
        let mut response = self.request("initialize", params);
        self.notify("initialized", json!({}));
        response["result"]["capabilities"].take()
    }

    pub fn uri(&self, name: &str) -> String {
        format!("file://{}", self.root.join(name).display()).replace('%', "%25").replace(' ', "%20")
    }

    /// Sends several messages in one write.
    pub fn send(&mut self, bodies: &[String]) {
        let framed: String =
            bodies.iter().map(|body| format!("Content-Length: {}\r\n\r\n{body}", body.len())).collect();
        self.server.stdin.as_mut().unwrap().write_all(framed.as_bytes()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(&[json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string()]);
    }

    /// The whole response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.count += 1;
        let id = self.count;
        self.send(&[json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()]);
        self.wait_for(|message| message["id"] == id && message["method"].is_null())
    }

    pub fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.backlog.iter().position(&wanted) {
                return self.backlog.remove(index);
            }
            self.backlog.push(self.inbox.recv_timeout(PATIENCE).expect("the server has stopped answering"));
        }
    }

    /// The parameters of the next publication for a file.
    pub fn published(&mut self, name: &str) -> Value {
        let uri = self.uri(name);
        self.wait_for(|message| {
            message["method"] == "textDocument/publishDiagnostics" && message["params"]["uri"] == uri
        })["params"]
            .take()
    }

    pub fn diagnostics(&mut self, name: &str) -> Vec<Value> {
        self.published(name)["diagnostics"].as_array().unwrap().clone()
    }

    pub fn open(&mut self, name: &str, text: &str) -> Vec<Value> {
        let document = json!({"uri": self.uri(name), "languageId": "cpp", "version": 0, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
        self.diagnostics(name)
    }

    pub fn close(&mut self, name: &str) {
        self.notify("textDocument/didClose", json!({"textDocument": {"uri": self.uri(name)}}));
        assert!(self.diagnostics(name).is_empty());
    }

    /// A `didChange` message, and the version that it gives the file.
    pub fn change(&mut self, name: &str, change: Value) -> (String, i64) {
        self.count += 1;
        let params =
            json!({"textDocument": {"uri": self.uri(name), "version": self.count}, "contentChanges": [change]});
        (json!({"jsonrpc": "2.0", "method": "textDocument/didChange", "params": params}).to_string(), self.count)
    }

    /// Replaces a file's text, and gives the diagnostics of that very version.
    pub fn edit(&mut self, name: &str, text: &str) -> Vec<Value> {
        let (message, version) = self.change(name, json!({"text": text}));
        self.send(&[message]);
        let published = self.published(name);
        assert_eq!(published["version"], version);
        published["diagnostics"].as_array().unwrap().clone()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
