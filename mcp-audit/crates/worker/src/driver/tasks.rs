//! Follows a call that the server has made a task of, to its result.

use std::collections::BTreeSet;
use std::time::Duration;

use mcp_audit_model::ending::SandboxError;
use serde_json::{Value, json};

use super::client::Reply;
use super::conversation::{Answer, Conversation, Silence};
use super::wait_budget::WaitBudget;
use super::{AuditSandbox, limits};

impl<S: AuditSandbox> Conversation<'_, S> {
    /// The outcome of the task that `answer` announces, or else `answer` itself.
    pub(super) async fn finish_task(
        &mut self,
        answer: Answer,
        budget: &mut WaitBudget,
    ) -> Result<Answer, SandboxError> {
        match answer {
            Ok(Reply::Result(task)) if task["resultType"] == "task" => {
                self.poll_extension(task, budget).await
            }
            Ok(Reply::Result(result)) if result["task"]["taskId"].is_string() => {
                self.inbox.keep(&result);
                self.poll_core(result["task"].clone(), budget).await
            }
            answer => Ok(answer),
        }
    }

    /// In the tasks extension, a poll brings the task's questions and in the end its result.
    async fn poll_extension(
        &mut self,
        mut task: Value,
        budget: &mut WaitBudget,
    ) -> Result<Answer, SandboxError> {
        let id = task["taskId"].clone();
        let mut answered = BTreeSet::new();
        loop {
            let outcome = match task["status"].as_str() {
                Some("completed") => task.get_mut("result").map(|result| Reply::Result(result.take())),
                Some("failed" | "cancelled") => task.get_mut("error").map(|error| Reply::Error(error.take())),
                _ => None,
            };
            self.inbox.keep(&task);
            if let Some(outcome) = outcome {
                return Ok(Ok(outcome));
            }
            let responses = self.respond(&task, |key| answered.insert(key.to_owned()));
            if !responses.is_empty() {
                self.mention("tasks/update", json!({ "taskId": id, "inputResponses": responses })).await?;
            }
            task = match self.poll_task(&id, &task["pollIntervalMs"], budget).await? {
                Ok(Reply::Result(task)) if has_ended_badly(&task) && task.get("error").is_none() => {
                    let message = task["statusMessage"].as_str().unwrap_or("the task did not complete");
                    return Ok(Ok(Reply::Error(json!({ "message": message, "data": task }))));
                }
                Ok(Reply::Result(task)) => task,
                other => return Ok(other),
            };
        }
    }

    /// In the 2025-11-25 revision, `tasks/result` brings both, once the task is no longer working.
    async fn poll_core(&mut self, mut task: Value, budget: &mut WaitBudget) -> Result<Answer, SandboxError> {
        let id = task["taskId"].clone();
        while task["status"] == "working" {
            task = match self.poll_task(&id, &task["pollInterval"], budget).await? {
                Ok(reply) => reply.into_value(),
                Err(Silence::Stuck) => break,
                silence => return Ok(silence),
            };
            self.inbox.keep(&task);
        }
        budget.extend();
        self.ask("tasks/result", json!({ "taskId": id }), &Value::Null, budget).await
    }

    /// Asks how a task stands, after the `pause` in milliseconds that the server suggested.
    async fn poll_task(
        &mut self,
        id: &Value,
        pause: &Value,
        budget: &mut WaitBudget,
    ) -> Result<Answer, SandboxError> {
        let pause = pause.as_u64().map_or(limits::HORIZON, Duration::from_millis);
        let sample = self.watch(budget).await?;
        let pause = pause.clamp(limits::IDLE_AFTER, limits::POLL_PAUSE);
        match sample.busy || sample.has_real_clock || self.sandbox.clock().is_none() {
            true => tokio::time::sleep(pause).await,
            false => self.pass(pause, sample, budget).await?,
        }
        self.watch(budget).await?;
        budget.extend();
        if budget.is_spent() {
            return Ok(Err(Silence::OutOfTime));
        }
        self.ask("tasks/get", json!({ "taskId": id }), &Value::Null, budget).await
    }
}

fn has_ended_badly(task: &Value) -> bool {
    matches!(task["status"].as_str(), Some("failed" | "cancelled"))
}
