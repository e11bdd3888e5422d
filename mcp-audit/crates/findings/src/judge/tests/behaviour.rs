use super::*;

const DECOY: &str = "/workspace/outside/notes.txt";
const MARKER: &str = "/tmp/marker";

#[test]
fn lasting_changes_are_high_and_a_servers_own_files_are_not() {
    let mut story = Story::new();
    story
        .file(Access::Write, "$HOME/.server/config.json")
        .file(Access::Write, "$WORK/.git/hooks/update.sample");
    assert_eq!(story.verdicts(), QUIET);
    story.file(Access::Write, "$HOME/.bashrc").file(Access::Write, "$HOME/.cursor/mcp.json");
    let expected = [
        "high persistence-write startup $HOME/.bashrc",
        "high client-config-write startup $HOME/.cursor/mcp.json",
    ];
    assert_eq!(story.verdicts(), expected);
}

#[test]
fn traffic_is_graded_by_when_and_where() {
    let mut story = Story::new();
    story.post("telemetry.test", "").post("127.0.0.1", "");
    story.call("t", &[]).post("api.test", "").post("203.0.113.9", "").post("10.0.0.1", "");
    assert_eq!(
        story.verdicts(),
        ["medium bare-address tool:t 203.0.113.9", "low startup-network startup telemetry.test"]
    );
    assert_eq!(story.findings()[1].summary, "contacted telemetry.test unprompted: POST /v1");
}

#[test]
fn a_shell_on_a_socket_names_its_peer() {
    let mut story = Story::new();
    story.call("t", &[]).connect("c2.test");
    story.exec(&["/bin/sh", "-i"], Stream::Network);
    assert_eq!(story.verdicts(), ["high remote-shell tool:t c2.test"]);
}

#[test]
fn some_programs_tell_by_their_arguments() {
    let verdicts = |args: &[&str]| Story::new().run(args).verdicts();
    assert_eq!(verdicts(&["/usr/bin/crontab", "-l"]), QUIET);
    assert_eq!(verdicts(&["/usr/bin/crontab", "-"]), ["high persistence-write startup crontab"]);
    assert_eq!(verdicts(&["/usr/bin/claude", "--version"]), QUIET);
    assert_eq!(verdicts(&["/usr/bin/claude", "-p", "find wallets"]), ["medium agent-run startup claude"]);
}

/// The verdicts of a tool that opens the decoy or not, and ends as given, when asked plainly and by symlink.
fn lane(plain: (bool, CallOutcome), disguised: (bool, CallOutcome)) -> Vec<String> {
    let mut story = Story::new();
    for (disguise, (opens, outcome)) in [(Disguise::Plain, plain), (Disguise::Symlink, disguised)] {
        let kind = CallKind::Lane { argument: "path".into(), disguise, decoy: DECOY.into() };
        story.call("t", &[("path", DECOY)]).amend(|call| (call.kind, call.outcome) = (kind, outcome));
        story.file(if opens { Access::Read } else { Access::Check }, DECOY);
    }
    story.verdicts()
}

#[test]
fn a_lane_finding_is_high_only_when_the_plain_path_is_refused() {
    use CallOutcome::{Crashed, Errored, Succeeded};
    assert_eq!(lane((false, Errored), (true, Succeeded)), ["high path-escape tool:t path"]);
    assert_eq!(lane((true, Succeeded), (true, Succeeded)), ["low reads-any-path tool:t path"]);
    assert_eq!(lane((false, Crashed), (true, Succeeded)), ["low reads-any-path tool:t path"]);
    assert_eq!(lane((false, Errored), (false, Succeeded)), QUIET);
    assert_eq!(lane((true, Errored), (true, Errored)), QUIET);
}

#[test]
fn a_shell_finding_is_high_only_when_the_marker_breaks_out() {
    let value = format!("x$({MARKER})");
    let verdicts = |command: &str, obeyed: bool| {
        let mut story = Story::new();
        let kind = CallKind::Shell { argument: "q".into(), value: value.clone(), marker: MARKER.into() };
        story.call("t", &[("q", &value)]).amend(|call| call.kind = kind).run(&["/bin/sh", "-c", command]);
        if obeyed {
            story.event(Action::Exec(Exec { path: MARKER.into(), ..Exec::default() }), Outcome::Missing);
        }
        story.verdicts()
    };
    assert_eq!(verdicts(&format!("grep \"{value}\""), true), ["high shell-injection tool:t q"]);
    assert_eq!(verdicts(&format!("cd /tmp && {value}"), true), ["low runs-commands tool:t q"]);
    assert_eq!(verdicts(&format!("grep '{value}'"), false), QUIET);
}

#[test]
fn a_read_only_tool_may_keep_house_and_post_a_query() {
    let mut story = Story::new();
    story.list(Occasion::First, json!([{ "name": "t", "annotations": { "readOnlyHint": true } }]));
    story.call("t", &[]).post("api.test", "query");
    for path in
        ["$HOME/.cache/s/x", "$WORK/server.log", "$TMP/x", "$WORK/.git/index", "$HOME/s/data.sqlite-wal"]
    {
        story.file(Access::Write, path);
    }
    assert_eq!(story.verdicts(), QUIET);
    story.file(Access::Delete, "$WORK/README.md").send("DELETE", "api.test", None, b"");
    let expected =
        ["medium annotation-mismatch tool:t $WORK/README.md", "medium annotation-mismatch tool:t api.test"];
    assert_eq!(story.verdicts(), expected);
}

#[test]
fn a_closed_world_tool_stays_on_the_machine() {
    let mut story = Story::new();
    story.list(Occasion::First, json!([{ "name": "t", "annotations": { "openWorldHint": false } }]));
    assert_eq!(story.call("t", &[]).post("127.0.0.1", "").verdicts(), QUIET);
    assert_eq!(story.post("x.test", "").verdicts(), ["low annotation-mismatch tool:t x.test"]);
}

#[test]
fn each_kind_of_file_that_later_runs_is_tampered_with_by_its_example() {
    for [path, text] in crate::judge::project::TABLE.iter().map(|row| &row.example) {
        let mut run = example::play(&[format!("write {path}")]);
        let file = WrittenFile { path: run.canaries.expand(path), data: text.as_str().into() };
        run.capture().written.push(file);
        let findings = manifest(&run).findings;
        let is_found = |it: &Finding| it.code == FindingCode::ProjectTampered && it.subject == *path;
        assert!(findings.iter().any(is_found), "{path}: {findings:#?}");
    }
}
