//! JSON-RPC messages on standard input and output.

use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::sync::mpsc::{Receiver, channel};

use gen_lsp_types::json_rpc::{Error, Id, RequestObject, ResponseObject};
use gen_lsp_types::{ErrorCodes, LogMessageNotification, LogMessageParams, MessageType, Notification, Request};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The client's requests and notifications, read on a thread of their own so that the server can see what is waiting.
/// A bad body is answered here. A bad header ends the input, since the next message cannot be found.
pub fn inbox() -> Receiver<io::Result<RequestObject>> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Some(body) = read_body(&mut input).transpose() {
            match body.map(|body| decode(&body)) {
                Ok(Ok(Some(message))) => drop(sender.send(Ok(message))),
                Ok(Ok(None)) => {}
                Ok(Err((id, error))) => refuse(id, error),
                Err(error) => return drop(sender.send(Err(error))),
            }
        }
    });
    receiver
}

fn read_body(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let invalid = |cause: String| io::Error::new(ErrorKind::InvalidData, cause);
    let mut length = None;
    loop {
        let mut line = String::new();
        if input.read_line(&mut line)? == 0 {
            return Ok(None);
        }
        if line == "\r\n" {
            break;
        }
        let malformed = || invalid(format!("malformed header: {line:?}"));
        let (name, value) = line.strip_suffix("\r\n").and_then(|field| field.split_once(':')).ok_or_else(malformed)?;
        if name.eq_ignore_ascii_case("Content-Length") {
            length = Some(value.trim().parse::<u64>().map_err(|_| malformed())?);
        }
    }
    let length = length.ok_or_else(|| invalid("a message has no Content-Length".into()))?;
    let mut body = Vec::new();
    if (input.take(length).read_to_end(&mut body)? as u64) < length {
        return Err(invalid("the input ends inside a message".into()));
    }
    Ok(Some(body))
}

/// Gives `None` for a response, since the server waits for none.
fn decode(body: &[u8]) -> Result<Option<RequestObject>, (Id, Error)> {
    let text = replace_lone_surrogates(String::from_utf8_lossy(body).into_owned());
    let message: Value = serde_json::from_str(&text)
        .map_err(|cause| (Id::Null, error(ErrorCodes::ParseError, format!("not valid JSON: {cause}"))))?;
    let id = Id::deserialize(&message["id"]).unwrap_or(Id::Null);
    let invalid = |cause: String| (id, error(ErrorCodes::InvalidRequest, format!("not valid JSON-RPC: {cause}")));
    if message.get("method").is_some() {
        serde_json::from_value(message).map(Some).map_err(|cause| invalid(cause.to_string()))
    } else if message.get("result").is_some() || message.get("error").is_some() {
        Ok(None)
    } else {
        Err(invalid("there is no `method`".into()))
    }
}

/// An editor's text may hold half of a surrogate pair. JSON can escape that, but a Rust string cannot hold it. The
/// replacement character is one UTF-16 unit too, so no position moves.
fn replace_lone_surrogates(mut json: String) -> String {
    let unit_at = |json: &str, at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut next = 0;
    while let Some(distance) = json.as_bytes().get(next..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        let escape = next + distance;
        next = escape + 2;
        match (unit_at(&json, escape), unit_at(&json, escape + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => next = escape + 12,
            (Some(0xd800..=0xdfff), _) => json.replace_range(escape..escape + 6, "\\ufffd"),
            _ => {}
        }
    }
    json
}

/// If the client has gone, its input ends too, and the server stops there.
fn send(message: &impl Serialize) {
    let Ok(body) = serde_json::to_string(message) else { return };
    let mut output = io::stdout().lock();
    let _ = write!(output, "Content-Length: {}\r\n\r\n{body}", body.len()).and_then(|()| output.flush());
}

pub fn notify<N: Notification>(params: N::Params) {
    send(&RequestObject::from_notification::<N>(params));
}

pub fn request<R: Request>(id: Id, params: R::Params) {
    send(&RequestObject::from_request::<R>(id, params));
}

pub fn respond<R: Request>(id: Id, result: R::Result) {
    send(&ResponseObject::from_success::<R>(id, result));
}

pub fn refuse(id: Id, error: Error) {
    send(&ResponseObject::from_error(id, error));
}

/// `code` is one of JSON-RPC's or of the protocol's own.
pub fn error(code: impl Into<i32>, message: impl Into<String>) -> Error {
    Error { code: code.into().into(), message: message.into(), data: None }
}

pub fn log(warning: &str) {
    let message = crate::report::printable(warning);
    notify::<LogMessageNotification>(LogMessageParams { kind: MessageType::Warning, message });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_surrogates_without_their_other_half_are_replaced() {
        let json = r#""\ud83d \uDE00 \ud83d\ud83d\ude00 \\ud83d \ude00\ud83d""#;
        let text: String = serde_json::from_str(&replace_lone_surrogates(json.into())).unwrap();
        assert_eq!(text, "\u{fffd} \u{fffd} \u{fffd}\u{1f600} \\ud83d \u{fffd}\u{fffd}");
        for broken in ["\\", "\\\u{e9}", "\\ud8", "\\u\u{e9}\u{e9}\u{e9}"] {
            assert_eq!(replace_lone_surrogates(broken.into()), broken);
        }
    }

    #[test]
    fn a_bad_frame_is_an_error_that_names_the_cause() {
        for (input, cause) in [
            ("Content-Length: many\r\n\r\n", "malformed header"),
            ("Content-Type: text\r\n\r\n{}", "no Content-Length"),
            ("Content-Length: 99999999999999\r\n\r\n{}", "ends inside a message"),
        ] {
            assert!(read_body(&mut input.as_bytes()).unwrap_err().to_string().contains(cause), "{input}");
        }
    }
}
