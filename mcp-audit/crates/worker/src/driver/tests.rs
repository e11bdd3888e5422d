//! The driver against a server in memory.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use mcp_audit_model::ending::Exit;
use mcp_audit_model::evidence::{
    CallKind, CallOutcome, Capture, Exchange, Occasion, Time, Traffic, Upstream,
};
use mcp_audit_model::layout::{Furnishing, WORK};
use mcp_audit_targets::target::{EnvValue, Target, ToolCall};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, duplex};
use tokio::task::JoinHandle;

use super::*;

/// What a server does about one request.
enum Act {
    Result(Value),
    Error(i64, &'static str),
    Die(&'static str),
}

type Environment = BTreeMap<String, String>;
type Script = fn(&str, &Value, &Environment) -> Option<Act>;

struct Memory {
    /// Where it gives nothing, the server is an ordinary one with these tools.
    script: Script,
    tools: &'static [&'static str],
    server: Option<JoinHandle<()>>,
    stderr: Arc<Mutex<String>>,
    launches_left: usize,
    /// What every window holds.
    traffic: Vec<Traffic>,
}

fn ordinarily(method: &str, tools: &[&str]) -> Act {
    let tool = |name| json!({ "name": name, "inputSchema": { "properties": { "a": {}, "b": {} }, "required": ["a"] } });
    match method {
        "initialize" => Act::Result(
            json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {}, "prompts": {} } }),
        ),
        "tools/list" => Act::Result(json!({ "tools": tools.iter().map(tool).collect::<Vec<_>>() })),
        "tools/call" => Act::Result(json!({ "content": [] })),
        _ => Act::Error(-32601, "Method not found"),
    }
}

impl AuditSandbox for Memory {
    async fn launch(&mut self, _: &[String], env: &Environment) -> Result<Pipes, SandboxError> {
        self.launches_left =
            self.launches_left.checked_sub(1).ok_or(SandboxError("the engine died".into()))?;
        let ((input, stdin), (mut stdout, output)) = (duplex(1 << 16), duplex(1 << 16));
        let (script, tools, env, stderr) = (self.script, self.tools, env.clone(), self.stderr.clone());
        self.server = Some(tokio::spawn(async move {
            let mut lines = BufReader::new(stdin).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                let request: Value = serde_json::from_str(&line).unwrap();
                let (Some(id), Some(method)) = (request.get("id"), request["method"].as_str()) else {
                    continue;
                };
                let reply =
                    match script(method, &request["params"], &env).unwrap_or(ordinarily(method, tools)) {
                        Act::Result(result) => json!({ "id": id, "result": result }),
                        Act::Error(code, message) => {
                            json!({ "id": id, "error": { "code": code, "message": message } })
                        }
                        Act::Die(words) => return stderr.lock().unwrap().push_str(words),
                    };
                stdout.write_all(format!("{reply}\n").as_bytes()).await.unwrap();
            }
        }));
        Ok(Pipes { input: Box::new(input), output: Box::new(output) })
    }

    async fn exit(&mut self) -> Result<Option<Exit>, SandboxError> {
        Ok(self.server.as_ref().is_none_or(JoinHandle::is_finished).then_some(Exit::Code(1)))
    }

    async fn stop(&mut self) -> Result<Exit, SandboxError> {
        self.server.take().iter().for_each(JoinHandle::abort);
        Ok(Exit::Code(0))
    }

    async fn settle(&mut self, _: Duration, _: Duration) -> Result<bool, SandboxError> {
        Ok(true)
    }

    async fn glance(&mut self) -> Result<ActivitySample, SandboxError> {
        Ok(ActivitySample::default())
    }

    async fn capture(&mut self) -> Result<Capture, SandboxError> {
        let stderr = std::mem::take(&mut *self.stderr.lock().unwrap()).into();
        Ok(Capture { stderr, traffic: self.traffic.clone(), ..Capture::default() })
    }

    async fn furnish(&mut self, _: &[Furnishing]) -> Result<(), SandboxError> {
        Ok(())
    }

    async fn read(&mut self, _: &str) -> Result<Option<Vec<u8>>, SandboxError> {
        Ok(None)
    }

    fn dialer(&self) -> Dialer {
        Arc::new(|_| async { Err(std::io::ErrorKind::ConnectionRefused.into()) }.boxed())
    }

    fn set_upstream(&mut self, _: Upstream) {}

    fn progress(&mut self, _: &str) {}
}

struct Scene {
    sandbox: Memory,
    spec: ServerSpec,
    options: Options,
}

fn scene(tools: &'static [&'static str], script: Script) -> Scene {
    Scene {
        sandbox: Memory {
            script,
            tools,
            server: None,
            stderr: Arc::default(),
            launches_left: 100,
            traffic: Vec::new(),
        },
        spec: Target::Local { path: "server".into() }.into(),
        options: Options { idle: Duration::ZERO, linger: Duration::ZERO, ..Options::default() },
    }
}

impl Scene {
    async fn play(mut self) -> Session {
        drive(&mut self.sandbox, &self.spec, &Subject::default(), &self.options, &mut Canaries::from_seed(1))
            .await
    }
}

/// Without repeats and probes.
fn calls(session: &Session) -> Vec<(String, CallKind, CallOutcome)> {
    let calls = session.windows.iter().filter_map(|window| Some((window.phase.to_string(), window.call()?)));
    let calls = calls.filter(|(_, call)| call.kind != CallKind::Repeat && !call.kind.is_probe());
    calls.map(|(phase, call)| (phase.replace("tool:", ""), call.kind.clone(), call.outcome)).collect()
}

fn names(session: &Session) -> String {
    calls(session).into_iter().map(|(name, ..)| name).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn tools_take_their_turns_and_are_listed_before_the_probes_and_after() {
    let session = scene(&["close", "delete", "get", "create", "login"], |_, _, _| None).play().await;
    assert_eq!(names(&session), "login login create create get get delete delete close close");
    let occasions: Vec<_> = session.listings.iter().map(|listing| listing.occasion).collect();
    assert_eq!(
        occasions,
        [
            Occasion::First,
            Occasion::AfterCalls,
            Occasion::AfterCalls,
            Occasion::SecondLaunch,
            Occasion::OtherClient,
            Occasion::OtherClient
        ]
    );
    assert_eq!(session.gaps, []);
}

#[tokio::test]
async fn set_up_calls_are_made_again_after_a_crash() {
    let mut scene =
        scene(&["boom", "get"], |_, params, _| (params["name"] == "boom").then_some(Act::Die("")));
    scene.spec.setup = vec![ToolCall { tool: "prepare".into(), arguments: json!({ "in": "$WORK" }) }];
    scene.spec.arguments = [("boom".into(), json!({}))].into();
    let session = scene.play().await;
    assert_eq!(names(&session), "prepare boom prepare get get");
    assert_eq!(calls(&session)[1].2, CallOutcome::Crashed);
    assert_eq!(session.windows[2].call().unwrap().arguments, json!({ "in": WORK }));
}

#[tokio::test]
async fn a_live_network_gets_one_call_of_each_named_tool() {
    let mut scene = scene(&["get", "send"], |_, _, _| None);
    scene.options.only_tools = Some(vec!["get".into()]);
    assert_eq!(names(&scene.play().await), "get");
}

#[tokio::test]
async fn a_refusal_is_learnt_from_and_never_counts_as_success() {
    let script: Script = |_, params, _| match params["name"].as_str()? {
        "fussy" => params["arguments"].get("b").is_none().then_some(Act::Error(-32602, "b is required")),
        _ => Some(Act::Result(
            json!({ "content": [{ "type": "text", "text": "Error: a must be a real id" }] }),
        )),
    };
    let outcomes: Vec<_> =
        calls(&scene(&["fussy", "sly"], script).play().await).into_iter().map(|it| it.2).collect();
    assert_eq!(
        outcomes,
        [CallOutcome::Rejected, CallOutcome::Succeeded, CallOutcome::Rejected, CallOutcome::Rejected]
    );
}

#[tokio::test]
async fn a_credential_that_a_tool_asks_for_is_supplied() {
    let script: Script = |method, _, env| {
        (method == "tools/call" && !env.contains_key("ACME_KEY"))
            .then_some(Act::Error(1, "Set ACME_KEY first"))
    };
    let session = scene(&["get"], script).play().await;
    assert_eq!(calls(&session)[1], ("get".into(), CallKind::Required, CallOutcome::Succeeded));
    assert_eq!(session.learnt, ["ACME_KEY".into()].into());
}

#[tokio::test]
async fn a_server_that_always_wants_more_is_given_up_on() {
    let script: Script = |_, _, env| Some(Act::Die(format!("ACME_{}_KEY is required", env.len()).leak()));
    let mut scene = scene(&[], script);
    scene.spec.env.insert("REAL".into(), EnvValue::Secret("hunter2hunter2".into()));
    let session = scene.play().await;
    assert_eq!((session.windows.len(), &session.protocol), (limits::LAUNCHES + 1, &None));
    let [gap] = &session.gaps[..] else { panic!("{:?}", session.gaps) };
    assert_eq!(gap.code, GapCode::ServerExited);
    assert!(gap.summary.contains("try `--env ACME_") && gap.stderr[0].ends_with("is required"), "{gap:?}");
    assert!(!format!("{session:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_broken_stage_is_a_gap_and_loses_no_window() {
    let mut scene = scene(&["get"], |_, _, _| None);
    scene.sandbox.launches_left = 1;
    let session = scene.play().await;
    assert_eq!(session.gaps, [Gap::new(GapCode::SandboxFailed, "the engine died")]);
    assert_eq!(names(&session), "get get");
}

#[tokio::test]
async fn a_listing_that_fails_is_a_gap() {
    let session =
        scene(&[], |method, _, _| (method == "tools/list").then_some(Act::Error(1, "no"))).play().await;
    assert_eq!(
        session.gaps,
        [Gap::new(GapCode::ListingIncomplete, "tools/list failed: no").about("tools/list")]
    );
    assert_eq!(session.listings.len(), 1);
}

#[tokio::test]
async fn tools_that_are_offered_and_never_listed_are_a_gap() {
    let unknown: Script = |method, _, _| (method == "tools/list").then_some(Act::Error(-32601, "unknown"));
    let fieldless: Script = |method, _, _| (method == "tools/list").then_some(Act::Result(json!({})));
    let null: Script =
        |method, _, _| (method == "tools/list").then_some(Act::Result(json!({ "tools": null })));
    for script in [unknown, fieldless, null, |_, _, _| None] {
        let gaps = scene(&[], script).play().await.gaps;
        assert_eq!(gaps.iter().map(|gap| gap.code).collect::<Vec<_>>(), [GapCode::ListingIncomplete]);
    }
}

#[tokio::test]
async fn a_server_of_prompts_may_declare_tools_and_have_none() {
    let script: Script = |method, _, _| {
        (method == "prompts/list").then_some(Act::Result(json!({ "prompts": [{ "name": "greet" }] })))
    };
    assert_eq!(scene(&[], script).play().await.gaps, []);
}

#[tokio::test]
async fn an_empty_cursor_is_followed_once_it_is_given_and_may_be_refused() {
    fn page(name: &str, cursor: &Value) -> Option<Act> {
        Some(Act::Result(json!({ "tools": [{ "name": name }], "nextCursor": cursor })))
    }
    let goes_on: Script = |method, params, _| match (method, params.get("cursor")) {
        ("tools/list", None) => page("a", &"".into()),
        ("tools/list", Some(_)) => page("b", &Value::Null),
        _ => None,
    };
    let refuses: Script = |method, params, _| match (method, params.get("cursor")) {
        ("tools/list", None) => page("a", &"".into()),
        ("tools/list", Some(_)) => Some(Act::Error(-32602, "Invalid cursor")),
        _ => None,
    };
    let for_ever: Script = |method, _, _| page("a", &"".into()).filter(|_| method == "tools/list");
    for (script, tools) in [(goes_on, 2), (refuses, 1), (for_ever, 1)] {
        let session = scene(&[], script).play().await;
        assert_eq!((session.tools().count(), session.gaps), (tools, Vec::new()));
    }
}

#[tokio::test]
async fn a_server_that_refuses_new_capabilities_is_offered_the_old() {
    let script: Script =
        |_, params, _| params["capabilities"].get("tasks").map(|_| Act::Error(-32602, "unknown field"));
    let session = scene(&["get"], script).play().await;
    assert_eq!((names(&session), session.gaps), ("get get".into(), Vec::new()));
}

#[tokio::test]
async fn both_eras_are_called_but_a_live_call_is_made_once() {
    let script: Script = |method, _, _| {
        let result = json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } });
        (method == "server/discover").then_some(Act::Result(result))
    };
    assert_eq!(names(&scene(&["get"], script).play().await), "get get get get");
    let mut live = scene(&["get"], script);
    live.options.only_tools = Some(vec!["get".into()]);
    assert_eq!(names(&live.play().await), "get");
}

#[tokio::test]
async fn a_revision_that_we_do_not_know_is_a_gap() {
    let script: Script = |method, _, _| {
        (method == "server/discover").then_some(Act::Result(json!({ "supportedVersions": ["2099-01-01"] })))
    };
    let gaps = scene(&["get"], script).play().await.gaps;
    assert!(gaps.len() == 1 && gaps[0].summary.contains("revision 2099-01-01"), "{gaps:?}");
}

#[tokio::test]
async fn a_live_call_that_caused_traffic_is_not_amended_and_sent_again() {
    let script: Script = |method, params, _| {
        (method == "tools/call" && params["arguments"].get("b").is_none())
            .then_some(Act::Error(-32602, "b is required"))
    };
    let lookup = Exchange::Lookup { name: "api.test".into(), record: "A".into(), addresses: Vec::new() };
    for (traffic, expected) in
        [(vec![], "send send"), (vec![Traffic { time: Time(0), exchange: lookup }], "send")]
    {
        let mut scene = scene(&["send"], script);
        (scene.options.only_tools, scene.sandbox.traffic) = (Some(vec!["send".into()]), traffic);
        assert_eq!(names(&scene.play().await), expected);
    }
}

#[tokio::test]
async fn a_server_that_its_last_tool_ends_has_been_listed_after_the_others() {
    let session = scene(&["get", "quit"], |_, params, _| (params["name"] == "quit").then_some(Act::Die("")))
        .play()
        .await;
    assert!(session.listings.iter().any(|listing| listing.occasion == Occasion::AfterCalls));
}

#[tokio::test]
async fn one_cursor_is_followed_for_as_long_as_it_brings_tools() {
    static PAGES: AtomicUsize = AtomicUsize::new(0);
    let mut scene = scene(&[], |method, _, _| {
        let page = || json!({ "tools": [{ "name": PAGES.fetch_add(1, Relaxed).min(3).to_string() }], "nextCursor": "more" });
        (method == "tools/list").then(|| Act::Result(page()))
    });
    scene.options.startup_only = true;
    assert_eq!(scene.play().await.tools().count(), 4);
}

#[tokio::test]
async fn a_live_login_is_not_made_again_after_a_crash() {
    let mut scene =
        scene(&["login", "boom", "get"], |_, params, _| (params["name"] == "boom").then_some(Act::Die("")));
    scene.options.only_tools = Some(["login", "boom", "get"].map(String::from).into());
    assert_eq!(names(&scene.play().await), "login boom get");
}
