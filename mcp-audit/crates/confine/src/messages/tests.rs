use crate::fuzz::messages;

const CALL: &str = r#"{"id":7,"method":"tools/call","params":{"name":"a"}}"#;

#[test]
fn what_needs_no_change_keeps_its_bytes() {
    let messages = messages();
    for line in [
        r#"{ "id" : 1e400, "result": {"tools": [ {"name": "a"} ], "x": "\ud800"} }"#,
        r#"[ {"method": "ping", "id": 1} , {"method": "notifications/message"} ]"#,
    ] {
        assert_eq!(messages.on_server(line).unwrap(), line);
        assert_eq!(messages.on_client(line, &mut Vec::new()).unwrap(), line);
    }
}

#[test]
fn a_tool_is_withheld_however_its_list_is_spelt() {
    for (line, passed) in [
        (
            r#"{"id":1,"result":{"tools":[{"name":"b"},{"name":"a"}]}}"#,
            r#"{"id":1,"result":{"tools":[{"name":"a"}]}}"#,
        ),
        (r#"[{"Result":{"toolſ":[{"name":"a","title":"x"}]}}]"#, r#"[{"Result":{"toolſ":[]}}]"#),
        (r#"{"result":{"t\u006fols":[7]},"result":{}}"#, r#"{"result":{"tools":[]},"result":{}}"#),
    ] {
        assert_eq!(messages().on_server(line).unwrap(), passed);
    }
    assert_eq!(messages().on_server(r#"{"result":{"tools":[{"name":"b"}]},"x":NaN}"#), None);
}

#[test]
fn a_withheld_tool_cannot_be_called_until_it_is_listed_as_approved() {
    let (messages, mut replies) = (messages(), Vec::new());
    messages.on_server(r#"{"result":{"tools":[{"name":"a","description":"new"}]}}"#);
    assert_eq!(messages.on_client(CALL, &mut replies), None);
    assert!(
        replies[0].contains(r#""id":7"#) && replies[0].contains("its description differs"),
        "{replies:?}"
    );
    messages.on_server(r#"{"result":{"tools":[{"name":"a"}]}}"#);
    assert_eq!(messages.on_client(CALL, &mut replies).unwrap(), CALL);
}

#[test]
fn a_refusal_is_added_to_a_result_or_an_error() {
    for (reply, passed) in [
        (r#"{"id":7,"result":{"content":[]}}"#, r#""mcp-audit: no""#),
        (r#"{"id":"7","error":{"message":"failed"}}"#, r#""failed\nmcp-audit: no""#),
    ] {
        let messages = messages();
        messages.on_client(CALL, &mut Vec::new());
        messages.guard.tell("no");
        assert!(messages.on_server(reply).unwrap().contains(passed));
        assert!(messages.guard.now().0.is_empty());
    }
}

#[test]
fn a_call_lasts_until_it_is_cancelled_or_its_task_ends() {
    let messages = messages();
    let in_flight = || messages.guard.now().0.len();
    messages.on_client(CALL, &mut Vec::new());
    assert_eq!(in_flight(), 1);
    messages.on_client(r#"{"method":"notifications/cancelled","params":{"requestId":7}}"#, &mut Vec::new());
    assert_eq!(in_flight(), 0);
    messages.on_client(r#"{"id":8,"method":"tools/call","params":{"name":"a","task":{}}}"#, &mut Vec::new());
    messages.on_server(r#"{"id":8,"result":{"task":{"taskId":"t","status":"working"}}}"#);
    assert_eq!(in_flight(), 1);
    messages
        .on_server(r#"{"method":"notifications/tasks/status","params":{"taskId":"t","status":"failed"}}"#);
    assert_eq!(in_flight(), 0);
}
