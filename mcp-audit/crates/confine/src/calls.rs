//! The client's requests that the server has not answered yet, which decide what it may reach.

use std::collections::HashMap;
use std::sync::Arc;

use mcp_audit_model::manifest::Phase;
use serde_json::Value;

/// Requests, and tasks, that wait for their end. One beyond this earns the server nothing.
const WAITING_LIMIT: usize = 4096;
/// How many refusals one reply names.
const NOTE_LIMIT: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Subject {
    Tool(String),
    Prompt(String),
    Resource,
}

pub(crate) struct Call {
    pub subject: Subject,
    /// Whether the audit never saw it work, so that it gets what the whole server showed.
    pub is_unseen: bool,
    /// As JSON.
    pub arguments: String,
    /// Whether the client lets it go on after its reply.
    pub is_task: bool,
}

impl Call {
    fn covers(&self, phase: &Phase) -> bool {
        match (&self.subject, phase) {
            (Subject::Tool(own), Phase::Tool(name)) | (Subject::Prompt(own), Phase::Prompt(name)) => {
                own == name || self.is_unseen
            }
            (Subject::Resource, Phase::Resource(_)) => true,
            _ => self.is_unseen,
        }
    }

    /// The keys and the texts in its arguments, at any depth.
    pub(crate) fn words(&self) -> (Vec<String>, Vec<String>) {
        let (mut keys, mut texts) = (Vec::new(), Vec::new());
        let mut values = vec![serde_json::from_str(&self.arguments).unwrap_or(Value::Null)];
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => texts.push(text),
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => fields.into_iter().for_each(|(key, value)| {
                    keys.push(key);
                    values.push(value);
                }),
                _ => {}
            }
        }
        (keys, texts)
    }
}

/// The calls in flight at one moment.
#[derive(Clone, Default)]
pub(crate) struct Moment(pub Vec<Arc<Call>>);

impl Moment {
    /// Whether what was seen in this phase is permitted now.
    pub(crate) fn covers(&self, phase: &Phase) -> bool {
        !phase.is_call() || self.0.iter().any(|call| call.covers(phase))
    }

    /// The tool that is being called, if it is the only call.
    pub(crate) fn tool(&self) -> Option<&str> {
        let Subject::Tool(name) = &self.0.first()?.subject else { return None };
        self.0.iter().all(|call| call.subject == self.0[0].subject).then_some(name)
    }
}

#[derive(Default)]
pub(crate) struct Waiting {
    /// Absent for a request that is no call, or was cancelled.
    pub call: Option<Arc<Call>>,
    /// The task whose end this request waits for.
    pub awaits: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Calls {
    requests: HashMap<String, Waiting>,
    tasks: HashMap<String, Waiting>,
}

impl Calls {
    pub(crate) fn begin(&mut self, id: String, waiting: Waiting) {
        if self.requests.len() >= WAITING_LIMIT {
            self.requests.retain(|_, waiting| waiting.call.is_some());
        }
        if self.requests.len() < WAITING_LIMIT {
            self.requests.insert(id, waiting);
        }
    }

    pub(crate) fn cancel(&mut self, id: &str) {
        self.requests.entry(id.into()).and_modify(|waiting| waiting.call = None);
    }

    /// A reply to no request may be one that the client takes for any of them, so it ends them all.
    pub(crate) fn end(&mut self, id: &str) -> Waiting {
        let Some(mut waiting) = self.requests.remove(id) else {
            self.requests.values_mut().for_each(|waiting| waiting.call = None);
            return Waiting::default();
        };
        if let Some(task) = waiting.awaits.as_ref().and_then(|task| self.tasks.remove(task)) {
            waiting = task;
        }
        waiting
    }

    pub(crate) fn go_on_as(&mut self, task: String, waiting: Waiting) {
        if self.tasks.len() < WAITING_LIMIT {
            self.tasks.insert(task, waiting);
        }
    }

    /// Its notes are kept for its result.
    pub(crate) fn end_task(&mut self, task: &str) {
        self.tasks.entry(task.into()).and_modify(|waiting| waiting.call = None);
    }

    pub(crate) fn now(&self) -> Moment {
        Moment(self.requests.values().chain(self.tasks.values()).filter_map(|it| it.call.clone()).collect())
    }

    /// Adds a line to the reply of each call in flight.
    pub(crate) fn note(&mut self, line: &str) {
        for Waiting { call, notes, .. } in self.requests.values_mut().chain(self.tasks.values_mut()) {
            if call.is_some() && notes.len() < NOTE_LIMIT && !notes.iter().any(|note| note == line) {
                notes.push(line.into());
            }
        }
    }
}
