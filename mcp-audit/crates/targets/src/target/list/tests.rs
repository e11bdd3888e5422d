use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::manifest::{Phase, Transport};
use serde_json::json;

use super::*;
use crate::target::tests::{folder, line};
use crate::target::{Listens, ToolCall};

fn list(name: &str, text: &str) -> Result<Vec<ServerSpec>> {
    let (_folder, root) = folder(&[(name, text)]);
    read_list(&root.join(name))
}

#[test]
fn every_key_is_read() {
    let text = r#"
        [[server]]
        target = "npm:a@1"
        id = "one"
        as_of = 2026-12-01
        bin = "b"
        args = ["--port", 80]
        env = ["KEY", "TOKEN=swordfish"]
        settings = { MODE = "fast" }
        files = { "~/.a/key" = "{canary:KEY}", "data/" = "" }
        transport = "streamable-http"
        port = 80
        path = "/mcp"
        setup = [{ tool = "connect", arguments = { port = 1 } }, { tool = "open" }]
        arguments = { find = { tags = ["a"], exact = true }, put = '{"value": null}' }

        [[server.accept]]
        code = "startup-network"
        phase = "startup"
        subject = "telemetry.example"
        reason = "Documented."
    "#;
    let [spec] = list(LIST_FILE, text).unwrap().try_into().unwrap();
    assert_eq!(
        line(&spec),
        "npm:a@1 ~one [Bin(b)] <2026-12-01> --port 80 | KEY | MODE=fast | TOKEN=<secret>"
    );
    assert_eq!(spec.as_of.unwrap().to_string(), "2026-12-01");
    assert_eq!(json!(spec.files), json!({ "$HOME/.a/key": "{canary:KEY}", "$WORK/data/": "" }));
    assert_eq!(
        spec.listens,
        Some(Listens { transport: Transport::Http, port: Some(80), path: Some("/mcp".into()) })
    );
    let call = |tool: &str, arguments| ToolCall { tool: tool.into(), arguments };
    assert_eq!(spec.setup, [call("connect", json!({ "port": 1 })), call("open", json!({}))]);
    assert_eq!(
        json!(spec.arguments),
        json!({ "find": { "tags": ["a"], "exact": true }, "put": { "value": null } })
    );
    let [Acceptance { code, phase, subject, .. }] = &spec.accept[..] else { panic!("{:?}", spec.accept) };
    assert_eq!((&**code, phase, &**subject), ("startup-network", &Some(Phase::Startup), "telemetry.example"));
}

#[test]
fn a_fault_has_its_line_cause_and_cure_and_no_secret() {
    for (keys, line, said) in [
        ("as-of = 'release'", 3, "did you mean `as_of`?"),
        ("env = [TOKEN=swordfish]", 3, "not valid TOML"),
        ("env = { TOKEN = 'swordfish' }", 3, "Harmless values go in settings"),
        ("env = [\n'A',\n'TOKEN: swordfish']", 5, "write NAME or NAME=VALUE"),
        ("env = ['A=swordfish']\nsettings.A = 'x'", 4, "A is given twice"),
        ("target = 'npm:b'", 3, "duplicate key"),
        ("args = '--token swordfish'", 3, "one argument in each string"),
        ("id = '../x'", 3, "part of a file's name"),
        ("script = '../x.js'", 3, "a path inside the package"),
        ("bin = 'a'\nmodule = 'b'", 1, "more than one of"),
        ("files = { '/etc/passwd' = '' }", 3, "not a path under $HOME or $WORK"),
        ("files = { '$WORK/../x' = '' }", 3, "not a path under $HOME or $WORK"),
        ("port = 80", 1, "need transport"),
        ("[[server.accept]]\ncode = 'startup-netwrk'", 4, "did you mean `startup-network`?"),
        ("[[server.accept]]\ncode = 'startup-network'", 3, "has no `phase`"),
        ("[[server.accept]]\ncode = 'events-lost'\nsubject = ''\nreason = ' '", 3, "has no `reason`"),
        ("[[servers]]\ntarget = 'npm:b'", 3, "did you mean `server`?"),
        ("[[server]]\ntarget = 'npm:a'\nargs = ['x']", 3, "npm:a is also on line 1"),
    ] {
        let error = list(LIST_FILE, &format!("[[server]]\ntarget = 'npm:a'\n{keys}\n")).unwrap_err();
        assert!(error.cause.contains(said) && !error.cause.contains("swordfish"), "{keys}: {error}");
        assert_eq!(error.line, Some(line), "{error}");
    }
}

#[test]
fn a_key_that_its_target_has_no_use_for_is_refused() {
    for (target, key) in [
        ("npm:a", "python = '3.12'"),
        ("npm:a", "resolver = ['--prerelease=allow']"),
        ("npm:a", "headers.A = 'b'"),
        ("pypi:a", "scopes = { '@a' = 'https://a.test' }"),
        ("github:a/b", "user_config.a = 'b'"),
        ("oci:a", "with = ['b']"),
        ("remote:https://a.test", "setup = [{ tool = 'b' }]"),
    ] {
        let error = list(LIST_FILE, &format!("[[server]]\ntarget = '{target}'\n{key}\n")).unwrap_err();
        assert!(error.cause.contains("does not apply") && error.cause[1..].starts_with(&key[..4]), "{error}");
    }
}

#[test]
fn plain_text_has_a_target_on_each_line() {
    let text = "\u{FEFF}Target\r\n# Ours\r\n- npm:a@1.0.0  # pinned\r\n\r\n\"pypi:b\",,\r\n2. npx -y c --stdio\r\n\
        my tool\r\nnpm:a@1.0.0\u{A0}";
    let (_folder, root) = folder(&[("servers.txt", text), ("my tool/package.json", "{}")]);
    let path = root.join("servers.txt");
    let read: Vec<_> = read_list(&path).unwrap().iter().map(line).collect();
    assert_eq!(read, ["npm:a@1.0.0", "pypi:b", "npm:c --stdio", &format!("{}/my tool", root.display())]);
    assert_eq!(list_lines(&path).unwrap(), [3, 5, 6, 7]);
}

#[test]
fn a_file_that_is_no_list_says_so() {
    for (text, said) in [
        ("# nothing\n", "a.txt: it names no server"),
        ("npm:a\nsome-name\n", "a.txt:2: `some-name` is not a target"),
        ("npm:a\t1234\n", "a.txt:1: it has a second column"),
        ("{\"mcpServers\": {}}", "pass it with --config"),
        ("n\0p\0m\0", "save it as UTF-8"),
    ] {
        let error = list("a.txt", text).unwrap_err().to_string();
        assert!(error.contains(said), "{error}");
    }
}
