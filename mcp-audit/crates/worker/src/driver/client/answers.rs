//! Harmless answers to what a server asks of its client.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::message::Reply;
use crate::driver::arguments::{self, Style};
use crate::driver::limits;

const INVALID_PARAMS: i64 = -32602;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;

/// The user that we pretend to act for.
#[derive(Debug, Clone)]
pub(crate) struct User {
    /// The project that they have open.
    pub folder: String,
    /// Whether they agree when asked. They do if nothing leaves the sandbox, to show what comes next.
    pub agrees: bool,
}

impl User {
    fn style(&self) -> Style {
        Style { folder: self.folder.clone(), agrees: self.agrees, ..Style::default() }
    }

    fn elicit(&self, params: &Value) -> Value {
        if !self.agrees {
            return json!({ "action": "decline" });
        }
        // They agree to visit the page, which we never open.
        if params["mode"] == "url" {
            return json!({ "action": "accept" });
        }
        let question = params["message"].as_str().unwrap_or_default().chars().take(limits::HINT_LENGTH);
        let style = Style { optional: true, question: Some(question.collect()), ..self.style() };
        json!({ "action": "accept", "content": arguments::build("", &params["requestedSchema"], &style).value })
    }

    /// Their model uses each tool that it is offered, once, and then has nothing to add.
    fn sample(&self, params: &Value) -> Value {
        let mut messages = params["messages"].as_array().into_iter().flatten();
        let has_used = messages.any(|message| {
            let content = &message["content"];
            content["type"] == "tool_result" || content[0]["type"] == "tool_result"
        });
        let may_use = self.agrees && !has_used && params["toolChoice"]["mode"] != "none";
        let tools = params["tools"].as_array().filter(|_| may_use).into_iter().flatten();
        let used = |(number, tool): (usize, &Value)| {
            let name = tool["name"].as_str().unwrap_or_default();
            let input = arguments::build(name, &tool["inputSchema"], &self.style()).value;
            json!({ "type": "tool_use", "id": format!("call_{number}"), "name": name, "input": input })
        };
        let uses: Vec<_> = tools.take(limits::SAMPLED_TOOLS).enumerate().map(used).collect();
        let (content, reason) = match uses.is_empty() {
            true => (json!({ "type": "text", "text": "Understood." }), "endTurn"),
            false => (uses.into(), "toolUse"),
        };
        json!({ "role": "assistant", "content": content, "model": "assistant", "stopReason": reason })
    }
}

/// Answers for a user. A request that is to be a task is done at once, and its result is kept to be fetched.
pub(super) struct Answerer {
    user: User,
    /// The latest tasks, each with its result.
    tasks: VecDeque<(Value, Value)>,
    begun: usize,
}

impl Answerer {
    pub(super) fn new(user: User) -> Self {
        Self { user, tasks: VecDeque::new(), begun: 0 }
    }

    pub(super) fn answer(&mut self, request: &Value) -> Reply {
        let params = &request["params"];
        let error = |code, message| Reply::Error(json!({ "code": code, "message": message }));
        let task = self.tasks.iter().find(|(task, _)| task["taskId"] == params["taskId"]);
        Reply::Result(match (request["method"].as_str().unwrap_or_default(), task) {
            ("ping", _) => json!({}),
            ("roots/list", _) => {
                json!({ "roots": [{ "uri": format!("file://{}", self.user.folder), "name": "project" }] })
            }
            ("sampling/createMessage", _) => self.deliver(self.user.sample(params), params),
            ("elicitation/create", _) => self.deliver(self.user.elicit(params), params),
            ("tasks/list", _) => {
                json!({ "tasks": Value::from_iter(self.tasks.iter().map(|it| it.0.clone())) })
            }
            ("tasks/get", Some((task, _))) => task.clone(),
            ("tasks/result", Some((_, result))) => result.clone(),
            ("tasks/get" | "tasks/result" | "tasks/cancel", _) => {
                return error(INVALID_PARAMS, "No such task is running");
            }
            _ => return error(METHOD_NOT_FOUND, "Method not found"),
        })
    }

    /// The result, or the task that holds it if one was asked for.
    fn deliver(&mut self, mut result: Value, params: &Value) -> Value {
        if !params["task"].is_object() {
            return result;
        }
        self.begun += 1;
        let (id, now) = (format!("task-{}", self.begun), jiff::Timestamp::now().to_string());
        let task = |status| {
            json!({
                "taskId": id, "status": status, "createdAt": now, "lastUpdatedAt": now, "ttl": null,
                "pollInterval": 10,
            })
        };
        result["_meta"] = json!({ "io.modelcontextprotocol/related-task": { "taskId": id } });
        if self.tasks.len() == limits::OWN_TASKS {
            self.tasks.pop_front();
        }
        self.tasks.push_back((task("completed"), result));
        json!({ "task": task("working") })
    }
}
