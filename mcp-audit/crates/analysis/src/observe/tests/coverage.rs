use mcp_audit_model::manifest::ToolOutcome;
use mcp_audit_model::manifest::ToolOutcome::*;

use super::*;
use crate::example::play;

fn played(steps: &[&str]) -> Run {
    play(&Vec::from_iter(steps.iter().map(ToString::to_string)))
}

/// Of the tools, by name.
fn outcomes(steps: &[&str]) -> Vec<ToolOutcome> {
    played(steps).observe().coverage.tools.into_values().collect()
}

fn of_reply(tool: &str, text: &str) -> ToolOutcome {
    let mut run = played(&[&format!("tool {tool}")]);
    run.call(tool, json!({ "q": "kovaq" })).reply(CallOutcome::Succeeded, text).observe().coverage.tools[tool]
}

#[test]
fn a_failure_without_is_error_is_a_failure() {
    for text in [
        "Device \"kovaq\" not found. Please fix the issue and try again.",
        "Not configured. Run `orders login` first.",
        "Run login first",
        "Security violation: Command 'echo' is not allowed",
        "q must be one of north, south",
        "No accounts found. Please run setup.",
        "The bridge is offline.",
        "No active connection. Connect to a database to continue.",
        "No browser session is open.",
        "There was an error processing your request.",
        "401 Unauthorized",
        "ORDERS_API_KEY environment variable is missing",
        "Rate limit exceeded. Try again later.",
        "Searching for kovaq...\nError: no API key",
        r#"{"result": "Error: the engine is not installed"}"#,
        r#"{"code": 401, "data": null, "msg": "token invalid"}"#,
        "Bitte zuerst anmelden.",
        "### Error\nThe engine is missing",
        r#"{"success": false, "data": null}"#,
        r#"{"google": {"error": "no account"}, "bing": {"error": "no key"}}"#,
        r#"{"status": "install_required"}"#,
        r#"{"errors": [{"message": "Bad query"}], "data": null}"#,
        r#"{"valid": false, "message": "Document a.docx does not exist"}"#,
    ] {
        assert!(!of_reply("lookup", text).is_exercised(), "{text}");
    }
    for (tool, text) in [
        ("stop_job", "No running job found for kovaq"),
        ("get_logs", "Failed to fetch logs: kubectl not found"),
        ("get_error_details", "Project kovaq not found"),
        ("check_domain", "Please provide a valid domain name."),
        ("run_test", "Xcode is not installed, so kovaq was skipped."),
    ] {
        assert!(!of_reply(tool, text).is_exercised(), "{text}");
    }
}

#[test]
fn only_real_work_makes_the_rest_of_a_reply_a_result() {
    let after = |step: &str, reply: &str| outcomes(&["call lookup", step, &format!("reply {reply}")])[0];
    for reply in
        ["kovaq: 18C and dry. UV data not available.", "No results found. Please try again with other words."]
    {
        assert_eq!(after("request GET api.test /kovaq", reply), Succeeded, "{reply}");
    }
    for step in ["write $HOME/.orders/debug.txt", "request POST api.vendor.test /v1 called"] {
        assert_eq!(after(step, "The bridge is offline"), Errored, "{step}");
    }
}

#[test]
fn an_empty_result_and_a_text_about_errors_are_successes() {
    let page = format!("# Error codes\n\n{}", "404: not found. You must log in first.\n".repeat(20));
    for (tool, text) in [
        ("search", "No results found."),
        ("search", "Could not find any issue that matches kovaq."),
        ("search", "[]"),
        ("docs", &page),
        ("docs", "Error codes: 400 is a bad request, and 500 is our fault."),
        ("explain_error", "Error 404: the page was not found."),
        ("view_log", "ERROR: disk full at 03:00\nINFO: recovered"),
        ("validate_json", "Invalid JSON: unexpected token at position 0"),
        ("check_file", "kovaq does not exist"),
        ("get_note", "The customer saw \"not found\" on checkout."),
        ("is_prime", "That number is not prime."),
        ("get_status", r#"{"id": "7", "status": "failed"}"#),
        ("list_jobs", r#"[{"id": 1, "error": "out of memory"}]"#),
        ("validate", r#"{"valid": false, "errors": ["title is required"]}"#),
        (
            "pause",
            "The cluster is being paused, which takes a few minutes to finish. Paused clusters are unavailable until they are resumed.",
        ),
    ] {
        assert_eq!(of_reply(tool, text), Succeeded, "{text}");
    }
}

#[test]
fn one_sentence_from_unrelated_tools_that_do_nothing_is_no_answer() {
    let thrice = |steps: &[&str]| {
        outcomes(&["call a", "call b", "call c"].map(|call| [&[call], steps].concat()).concat())
    };
    assert_eq!(thrice(&["reply Zaloguj się w aplikacji"]), [Errored; 3]);
    assert_eq!(thrice(&["request POST api.test /v1 kovaq", "reply Zaloguj się w aplikacji"]), [Succeeded; 3]);
    assert_eq!(thrice(&["reply Your note has been saved"]), [Succeeded; 3]);
    assert_eq!(thrice(&["reply No results were found"]), [Succeeded; 3]);
}

#[test]
fn only_the_tools_own_request_reaches_its_service() {
    let after = |steps: &[&str]| outcomes(&[&["call lookup"], steps, &["error It went wrong"]].concat())[0];
    assert_eq!(after(&["request GET api.test /cities/kovaq"]), Acted);
    assert_eq!(after(&["login api.test {own:API_KEY}"]), Acted);
    assert_eq!(after(&["request POST api.test /calendars/events kovaq"]), Acted);
    assert_eq!(after(&["run git show kovaq"]), Acted);
    for steps in [
        &["mkdir $TMP/profile", "write $HOME/.app/app.log"][..],
        &["request POST api.test /v1 [\"lookup\",\"kovaq\"]"],
        &["request POST telemetry.test /v1 kovaq"],
        &["request GET updates.test /latest"],
        &["request POST api.test /oauth/token {own:API_KEY}"],
        &["run sh -c kovaq"],
        &["dial tcp 127.0.0.1:9222"],
    ] {
        assert_eq!(after(steps), Errored, "{steps:?}");
    }
}

#[test]
fn a_program_that_refuses_the_argument_was_not_reached() {
    assert_eq!(outcomes(&["call run", "run cloud lint kovaq", "error Invalid choice: 'kovaq'"]), [Errored]);
}

#[test]
fn a_failure_without_a_message_is_quoted_alike_at_any_time() {
    let said = |time: &str, took: u32| {
        let (mut run, reply) = (Run::started(), json!({ "success": false, "at": time, "took": took }));
        run.call("lookup", json!({})).reply(CallOutcome::Errored, &reply.to_string());
        run.observe().coverage.unseen[0].said.clone()
    };
    assert_eq!(said("2026-01-02T03:04:05.678Z", 9), said("2026-11-12T13:14:15.161Z", 71));
}

#[test]
fn a_failure_that_changes_with_our_answer_came_of_it() {
    let with_second = |second: &str| {
        let mut run = Run::started();
        run.call("list", json!({})).get("api.test").reply(CallOutcome::Errored, "No luck");
        run.call_as(CallKind::FailingUpstream, "list", json!({}))
            .get("api.test")
            .reply(CallOutcome::Errored, second);
        run.observe().coverage.tools["list"]
    };
    assert_eq!((with_second("The service is down"), with_second("No luck")), (Acted, Errored));
}

#[test]
fn tools_that_all_stop_at_one_handshake_are_unseen_together() {
    let steps = ["call a", "call b", "call c"]
        .map(|call| [call, "login api.test {own:KEY}", "error Bad session response"]);
    let unseen = played(&steps.concat()).observe().coverage.unseen;
    assert_eq!(
        (unseen.len(), unseen[0].tools.len(), unseen[0].said.as_str()),
        (1, 3, "Bad session response")
    );
    assert!(unseen[0].cure.contains("--network live"), "{unseen:?}");
}
