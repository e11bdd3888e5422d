//! Follows the calls between a client and its server. A message is changed only to withhold a tool or to name a refusal.

mod object;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mcp_audit_model::sync::lock;
use serde_json::{Value, json};

use self::object::{Object, items};
use crate::calls::{Call, Subject, Waiting};
use crate::definitions::Definitions;
use crate::guard::{Guard, cure};

const APPROVE: &str = "The user can approve the server as it is now with `mcp-audit check --update`";
const ENDED: [&str; 3] = ["completed", "failed", "cancelled"];

pub(crate) struct Messages {
    pub guard: Arc<Guard>,
    pub definitions: Definitions,
    /// The user's files that the server sees, and whether it may change each.
    pub shown: Vec<(PathBuf, bool)>,
}

impl Messages {
    /// What goes on to the server. Our own replies are added to `replies`.
    pub(crate) fn on_client<'a>(&self, line: &'a str, replies: &mut Vec<String>) -> Option<Cow<'a, str>> {
        each(line, |json| {
            let refusal = self.begin(&Object::of(json));
            let goes_on = refusal.is_none();
            replies.extend(refusal);
            goes_on.then_some(json.into())
        })
    }

    /// What goes on to the client. That is nothing which we could not read, since the client might.
    pub(crate) fn on_server<'a>(&self, line: &'a str) -> Option<Cow<'a, str>> {
        each(line, |json| {
            let message = Some(Object::of(json)).filter(|message| !message.is_empty())?;
            let filtered =
                message.changed("result", |it| Object::of(it).changed("tools", |it| self.approved(it)));
            let (waiting, json) = (self.end(&message), filtered.map_or(Cow::from(json), Cow::from));
            Some(with_notes(&json, &waiting.notes).map_or(json, Cow::from))
        })
    }

    /// The reply, if the request is refused.
    fn begin(&self, message: &Object<'_>) -> Option<String> {
        let (method, params) = (message.get::<String>("method")?, message.object("params"));
        let name = || params.get::<String>("name").unwrap_or_default();
        let (mut is_unseen, mut awaits) = (false, None);
        let subject = match &*method {
            "tools/call" => {
                if let Some(why) = self.definitions.objection(&name()).filter(|_| !self.guard.dry_run) {
                    let text = self
                        .guard
                        .log
                        .say(&format!("refused a call to the tool {}: {why}. {APPROVE}", name()));
                    let content = json!([{ "type": "text", "text": text }]);
                    let result = json!({ "resultType": "complete", "content": content, "isError": true });
                    return Some(format!(
                        r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#,
                        message.raw("id")?
                    ));
                }
                is_unseen = self.definitions.is_unseen(&name());
                Some(Subject::Tool(name()))
            }
            "prompts/get" => Some(Subject::Prompt(name())),
            "resources/read" | "resources/subscribe" => Some(Subject::Resource),
            "notifications/cancelled" => {
                lock(&self.guard.calls).cancel(&id(&params, "requestId")?);
                None
            }
            "tasks/cancel" => {
                lock(&self.guard.calls).end_task(&params.get::<String>("taskId").unwrap_or_default());
                None
            }
            "tasks/result" => {
                awaits = params.get("taskId");
                None
            }
            _ => None,
        };
        let call = subject.map(|subject| {
            let arguments = params.raw("arguments").unwrap_or_default().into();
            Arc::new(Call { subject, is_unseen, arguments, is_task: params.raw("task").is_some() })
        });
        lock(&self.guard.calls).begin(id(message, "id")?, Waiting { call, awaits, notes: Vec::new() });
        None
    }

    /// The request that a message of the server's answers, with the notes for its reply.
    fn end(&self, message: &Object<'_>) -> Waiting {
        // A logger's line may have an `error` too.
        let is_reply = message.raw("id").and(message.raw("result").or(message.raw("error"))).is_some();
        let body = message.object(if is_reply { "result" } else { "params" });
        let mut calls = lock(&self.guard.calls);
        if body.get::<String>("status").is_some_and(|status| ENDED.contains(&&*status)) {
            calls.end_task(&body.get::<String>("taskId").unwrap_or_default());
        }
        if !is_reply {
            return Waiting::default();
        }
        let mut waiting = calls.end(&id(message, "id").unwrap_or_default());
        let task = body.object("task").get("taskId");
        if let Some(task) = task.filter(|_| waiting.call.as_ref().is_some_and(|call| call.is_task)) {
            calls.go_on_as(task, std::mem::take(&mut waiting));
        }
        drop(calls);
        let has_failed = message.raw("error").is_some() || body.get("isError") == Some(true);
        let hint = waiting.call.as_ref().filter(|_| has_failed).and_then(|call| self.hint(call, message));
        waiting.notes.extend(hint.map(|hint| self.guard.log.say(&hint)));
        waiting
    }

    /// The kernel refuses a path without telling us, so a failed call is all that there is to go by.
    fn hint(&self, call: &Call, reply: &Object<'_>) -> Option<String> {
        let said = reply.raw("result").or(reply.raw("error")).unwrap_or_default().to_lowercase();
        let is_read_only = said.contains("read-only file system");
        let (asked, given) = (call.words().1, self.shown.iter().map(|(path, _)| path.as_path()));
        asked.iter().map(Path::new).filter(|path| path.is_absolute()).chain(given).find_map(|path| {
            let there = [path, path.parent()?].into_iter().find(|it| it.exists() && it.parent().is_some())?;
            let shown = self.shown.iter().filter(|(folder, _)| path.starts_with(folder)).max();
            let (what, flag, path) = match shown {
                None => ("is not shown to the server", "--allow-read", there),
                Some((folder, false)) if is_read_only => {
                    ("is read-only for the server", "--allow-write", &**folder)
                }
                Some(_) => return None,
            };
            Some(format!("{} {what}. {}", path.display(), cure(flag, &path.to_string_lossy())))
        })
    }

    /// A list of tools without those that are withheld, if any is.
    fn approved(&self, list: &str) -> Option<String> {
        let (all, verb) = (items(list)?, if self.guard.dry_run { "would withhold" } else { "withheld" });
        let passes = |json: &&str| {
            let tell = |(name, why)| self.guard.log.say(&format!("{verb} the tool {name}: {why}. {APPROVE}"));
            self.definitions.judge(json).map_err(tell).is_ok() || self.guard.dry_run
        };
        let kept = Vec::from_iter(all.iter().copied().filter(passes));
        (kept.len() < all.len()).then(|| format!("[{}]", kept.join(",")))
    }
}

/// Applies `pass` to a line's message, or to each message of its batch.
fn each<'a>(line: &'a str, mut pass: impl FnMut(&'a str) -> Option<Cow<'a, str>>) -> Option<Cow<'a, str>> {
    let Some(batch) = line.trim_start().starts_with('[').then(|| items(line)).flatten() else {
        return pass(line);
    };
    let passed = Vec::from_iter(batch.iter().filter_map(|json| pass(json)));
    if passed == batch {
        Some(line.into())
    } else {
        (!passed.is_empty()).then(|| format!("[{}]", passed.join(",")).into())
    }
}

/// A request's id, however it is spelt. Clients take `"1"` for an answer to `1`.
fn id(holder: &Object<'_>, key: &str) -> Option<String> {
    holder.get(key).map(|id: Value| id.as_str().map_or_else(|| id.to_string(), String::from))
}

fn with_notes(reply: &str, notes: &[String]) -> Option<String> {
    let text = Some(notes.join("\n")).filter(|text| !text.is_empty())?;
    let (reply, block) = (Object::of(reply), json!({ "type": "text", "text": text }).to_string());
    let add_block = |list: &str| Some(format!("[{}]", [items(list)?, vec![&block]].concat().join(",")));
    let add_line =
        |old: &str| Some(json!(format!("{}\n{text}", serde_json::from_str::<String>(old).ok()?)).to_string());
    reply
        .changed("result", |result| Object::of(result).changed("content", add_block))
        .or_else(|| reply.changed("error", |error| Object::of(error).changed("message", add_line)))
}
