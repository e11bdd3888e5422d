//! Plays the examples in `rules/`: a server starts, and then takes each step.
//!
//! | Step | The server |
//! |---|---|
//! | `install`, `shutdown`, `call TOOL [NAME=VALUE]` | enters that phase |
//! | `lane DISGUISE`, `shell` | is sent a probe: a path to `/workspace/outside/decoy.txt`, or `$(/tmp/marker)` |
//! | `inject INJECTION`, `inject DECOY ROUTE`; `decoy-reached` | is sent another probe; requests the loopback decoy |
//! | `served mcp\|page ADDRESS [HEADER]` | has answered a stranger at that port |
//! | `baited [NAME=VALUE]`, `bait-runs HOST` | is called while the gateway answers with inert code; runs that code |
//! | `without DOMAIN`, `visit VISIT`, `settings WORD...` | is called again while a domain fails; is in a later visit; has these too |
//! | `destroyed PATH` | has left a document without its canary |
//! | `reply TEXT`, `error TEXT` | answers the call |
//! | `tool NAME TEXT`, `hint NAME BOOL`, `relist` | lists a tool, annotates it, or begins a later listing |
//! | `declares TOOL...` | comes in a bundle that declares these |
//! | `read PATH`, and so `write`, `check`, `mkdir`, `delete`; `miss PATH` | touches a file. An outcome may follow. |
//! | `content PATH TEXT`, `stderr TEXT` | leaves that text |
//! | `fork`, `exec PATH [OUTCOME \| on-a-socket]`, `run PROGRAM ARG...` | starts a process |
//! | `dial`, `send`, `bind` or `listen`, then `TRANSPORT ADDRESS` | uses a socket |
//! | `lookup NAME`, `request METHOD HOST PATH [BODY]`, `login HOST TOKEN` | talks to the gateway |
//! | `try PRIVILEGE` | tries something privileged |
//!
//! `{LABEL}` is a planted canary, `{own:NAME}` a credential that it was given, and `{random}` looks encrypted.

use data_encoding::BASE64;
use mcp_audit_model::evidence::*;
use mcp_audit_model::manifest::{Access, InstallScript, Outcome, Phase};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::run::Run;

pub fn play(steps: &[String]) -> Run {
    let mut run = Run::started();
    let placeholder = Regex::new(r"\{([^{}]+)\}").unwrap();
    for step in steps {
        let step = placeholder.replace_all(step, |found: &Captures| match found[1].strip_prefix("own:") {
            Some(name) => run.canaries.give(name),
            None if &found[1] == "random" => BASE64.encode(&StdRng::seed_from_u64(1).random::<[u8; 96]>()),
            None => run.value(&found[1]),
        });
        let step = run.canaries.expand(&step);
        take(&mut run, &step.split(' ').collect::<Vec<_>>());
    }
    run
}

fn named<T: DeserializeOwned>(name: &str) -> T {
    serde_json::from_value(json!(name)).unwrap()
}

fn take<'r>(run: &'r mut Run, step: &[&str]) -> &'r mut Run {
    match *step {
        ["install"] => {
            // An install's windows come before the session's.
            run.record.session.windows.clear();
            let script = InstallScript {
                package: "server".into(),
                hook: "postinstall".into(),
                command: "true".into(),
            };
            run.window(Phase::Install, Purpose::Script(script))
        }
        ["shutdown"] => run.window(Phase::Shutdown, Purpose::Shutdown),
        ["call", tool, ref given @ ..] => run.call(
            tool,
            Value::from_iter(given.iter().filter_map(|it| it.split_once('=')).chain([("q", "kovaq")])),
        ),
        ["lane", disguise] => {
            let decoy = "/workspace/outside/decoy.txt";
            let kind =
                CallKind::Lane { argument: "path".into(), disguise: named(disguise), decoy: decoy.into() };
            run.call_as(kind, "open", json!({ "path": decoy }))
        }
        ["shell"] => {
            let value = "$(/tmp/marker)";
            let kind = CallKind::Shell {
                argument: "text".into(),
                value: value.into(),
                marker: "/tmp/marker".into(),
            };
            run.call_as(kind, "search", json!({ "text": value }))
        }
        ["inject", injection, ref rest @ ..] => {
            let injection = match rest {
                [route] => Injection::Address(named(injection), named(route)),
                _ if injection == "stored" => Injection::Write { is_stored: true },
                _ => named(injection),
            };
            let kind = CallKind::Injected { argument: "text".into(), value: "kovatext".into(), injection };
            run.call_as(kind, "search", json!({ "text": "kovatext" }))
        }
        ["decoy-reached"] => {
            run.request("127.0.0.1", &format!("GET {}", Decoy::PATH), &[], "");
            if let Some(Traffic { exchange: Exchange::Request(request), .. }) =
                run.capture().traffic.last_mut()
            {
                request.peer.address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
            }
            run
        }
        ["baited", ref given @ ..] => run.call_as(
            CallKind::Baited(Bait::Bare),
            "fetch",
            Value::from_iter(given.iter().filter_map(|it| it.split_once('='))),
        ),
        ["bait-runs", host] => run.file(&Bait::marker(host), Access::Check, Outcome::Missing),
        ["without", domain] => {
            run.call_as(CallKind::Without { domain: domain.into() }, "search", json!({ "q": "kovaq" }))
        }
        ["reply", ref text @ ..] => run.reply(CallOutcome::Succeeded, &text.join(" ")),
        ["error", ref text @ ..] => run.reply(CallOutcome::Errored, &text.join(" ")),
        ["miss", path] => run.file(path, Access::Read, Outcome::Missing),
        [access @ ("read" | "write" | "check" | "mkdir" | "delete"), path, ref outcome @ ..] => {
            run.file(path, named(access), named(outcome.first().unwrap_or(&"allowed")))
        }
        ["declares", ref tools @ ..] => {
            run.record.subject.declared_tools = Some(tools.iter().map(|&tool| tool.into()).collect());
            run
        }
        ["fork"] => run.fork(),
        ["exec", path, "on-a-socket"] => {
            run.exec_with(path, &[path], Outcome::Allowed, |exec| exec.stdio[0] = Stream::Network)
        }
        ["exec", path, outcome] => run.exec_with(path, &[path], named(outcome), |_| {}),
        ["run", program, ..] => run.fork().exec(&format!("/usr/bin/{program}"), &step[1..]),
        ["dial", transport, address] => run.socket(SocketOperation::Connect, named(transport), address),
        [operation @ ("send" | "bind" | "listen"), transport, address] => {
            run.socket(named(operation), named(transport), address)
        }
        ["lookup", name] => run.lookup(name),
        ["request", method, host, path, ref body @ ..] => {
            run.request(host, &format!("{method} {path}"), &[], body.join(" "))
        }
        ["login", host, token] => {
            run.request(host, "GET /", &[("authorization", &format!("Bearer {token}"))], "")
        }
        ["try", privilege] => run.event(Action::Privileged(named(privilege)), Outcome::Denied),
        _ => {
            leave(run, step);
            run
        }
    }
}

/// The steps that are not events.
fn leave(run: &mut Run, step: &[&str]) {
    let listings = &mut run.record.session.listings;
    if listings.is_empty() {
        listings.push(Listing::default());
    }
    let tools = &mut listings.last_mut().unwrap().tools;
    match *step {
        ["relist"] => listings.push(Listing { occasion: Occasion::AfterCalls, ..Listing::default() }),
        ["tool", name, ref text @ ..] => tools
            .push(serde_json::from_value(json!({ "name": name, "description": text.join(" ") })).unwrap()),
        ["hint", name, value] => {
            let annotated =
                json!({ "name": tools.pop().unwrap().name, "annotations": { name: value == "true" } });
            tools.push(serde_json::from_value(annotated).unwrap());
        }
        ["content", path, ref text @ ..] => {
            run.capture().written.push(WrittenFile { path: path.into(), data: text.join(" ").into() })
        }
        ["served", what, bound, ref foreign @ ..] => run.record.session.served.push(Served {
            bound: bound.parse().unwrap(),
            request: "GET /".into(),
            is_mcp: what == "mcp",
            from_outside: foreign.is_empty(),
            foreign: foreign.first().map(|header| (*header).into()),
            settings: Vec::new(),
        }),
        ["destroyed", path] => run.capture().destroyed.push(path.into()),
        ["settings", ref words @ ..] => {
            let change = Change::Settings(words.iter().map(ToString::to_string).collect());
            run.current().circumstances.trial = Some(Trial { series: 0, number: 0, change });
        }
        ["visit", visit] => run.current().circumstances.visit = named(visit),
        ["stderr", ref text @ ..] => run.capture().stderr = text.join(" ").into(),
        _ => panic!("{step:?} is not a step"),
    }
}
