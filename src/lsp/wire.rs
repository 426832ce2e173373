//! The parts of the protocol that the server reads and writes, and the streams that carry them.

use std::io::{self, ErrorKind};
use std::sync::mpsc::{Receiver, channel};

use lsp_server::{ErrorCode, Message, Notification, RequestId, Response};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Both from 0. `character` counts UTF-16 units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub line: usize,
    pub character: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

/// The parameters of any message about one document.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params {
    pub text_document: TextDocument,
    #[serde(default)]
    pub content_changes: Vec<Change>,
    #[serde(default)]
    pub position: Position,
    #[serde(default)]
    pub range: Range,
    #[serde(default)]
    pub context: ActionContext,
}

#[derive(Deserialize)]
pub struct TextDocument {
    pub uri: String,
    pub version: Option<i32>,
    #[serde(default)]
    pub text: String,
}

#[derive(Deserialize)]
pub struct Change {
    pub range: Option<Range>,
    pub text: String,
}

#[derive(Default, Deserialize)]
pub struct ActionContext {
    pub only: Option<Vec<String>>,
}

pub type Refusal = (ErrorCode, String);

/// Reads on a thread of its own, so that the server can see what is waiting. Input ends with its first error, unless
/// only one message's body was bad.
pub fn inbox() -> Receiver<io::Result<Message>> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Some(message) = Message::read(&mut input).transpose() {
            match message {
                Err(error) if error.kind() == ErrorKind::InvalidData && error.to_string().contains("LSP payload") => {
                    log("ignored a message that is not valid JSON-RPC");
                }
                Err(error) => return drop(sender.send(Err(error))),
                Ok(message) => drop(sender.send(Ok(message))),
            }
        }
    });
    receiver
}

/// If the client has gone, its input ends too, and the server stops there.
pub fn send(message: impl Into<Message>) {
    let _ = message.into().write(&mut io::stdout().lock());
}

pub fn notify(method: &str, params: Value) {
    send(Notification { method: method.into(), params });
}

pub fn respond(id: RequestId, answer: Result<Value, Refusal>) {
    send(match answer {
        Ok(result) => Response::new_ok(id, result),
        Err((code, message)) => Response::new_err(id, code as i32, message),
    });
}

pub fn log(warning: &str) {
    notify("window/logMessage", serde_json::json!({"type": 2, "message": crate::report::printable(warning)}));
}
