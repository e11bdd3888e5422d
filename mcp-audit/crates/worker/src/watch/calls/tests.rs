use mcp_audit_model::evidence::Time;
use mcp_audit_model::watch::StreamPiece;

use super::Calls;

/// The calls under way after each piece. `>` starts a client's, `<` a server's, and `…` one after a hole.
fn under_way(descriptor: u32, pieces: &[&str]) -> Vec<String> {
    let (mut calls, mut positions) = (Calls::default(), [0; 2]);
    let after = |(index, piece): (usize, &&str)| {
        let (is_outgoing, text, time) = (piece.starts_with('<'), &piece[1..], Time(index as u64 * 2));
        let position = positions[usize::from(is_outgoing)] + u64::from(text.starts_with('…'));
        let bytes = text.trim_start_matches('…');
        positions[usize::from(is_outgoing)] = position + bytes.len() as u64;
        calls.absorb(&StreamPiece { time, pid: 1, descriptor, is_outgoing, position, bytes: bytes.into() });
        calls.during(Time(time.0 + 1)).iter().map(|call| call.name()).collect::<Vec<_>>().join(" ")
    };
    pieces.iter().enumerate().map(after).collect()
}

fn call(id: &str, name: &str) -> String {
    format!(
        ">{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"tools/call\",\"params\":{{\"name\":\"{name}\"}}}}\n"
    )
}

#[test]
fn only_a_messages_own_fields_count_in_whatever_order_and_pieces() {
    let pieces = [
        r#">{"params": {"arguments": {"name": "decoy", "id": 9, "text": "\"}{\\"}, "list": ["name"], "na"#,
        ">me\": \"s\\u0065nd\"}, \"method\": \"tools/call\", \"id\": \"a\"}\n",
        "<{\"method\":\"sampling/createMessage\",\"params\":{\"result\":1},\"id\":\"a\"}\n",
        ">{\"id\":\"a\",\"result\":{}}\n",
        "<{\"result\":{\"id\":\"a\"},\"id\":7}\nnot JSON { \"\n",
        "<{\"result\":{},\"jsonrpc\":\"2.0\",\"id\":\"a\"}\n",
        ">{\"id\":2,\"method\":\"prompts/get\",\"params\":{\"name\":\"private\"}}\n{\"id\":3,\"method\":\"ping\"}\n",
        ">{\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":2}}\n",
    ];
    assert_eq!(under_way(0, &pieces), ["", "send", "send", "send", "send", "", "prompts/get", ""]);
}

#[test]
fn calls_overlap_and_a_long_reply_ends_by_the_id_at_either_end() {
    let pieces = [
        &call("1", "a"),
        &call("2", "b"),
        r#"<{"result":{"text":"long"#,
        "<…text\",\"id\":1},\"jsonrpc\":\"2.0\",\"id\":2}\n",
        r#"<{"jsonrpc":"2.0","id":1,"error":{"message":"long"#,
    ];
    assert_eq!(under_way(0, &pieces), ["a", "a b", "a b", "a", ""]);
}

#[test]
fn a_hole_among_requests_is_an_unknown_call() {
    assert_eq!(
        under_way(0, &[&call("1", "a"), ">…}}\n", &call("3", "c")]),
        ["a", "a unknown", "a c unknown"]
    );
}

#[test]
fn over_http_a_call_ends_with_its_reply_or_with_a_response_that_has_none() {
    let (head, pretty) = (">POST /mcp HTTP/1.1\r\nCookie: {\"\r\n\r\n", call("1", "a").replace(',', ",\n  "));
    let pieces = [
        head,
        &pretty,
        "<HTTP/1.1 200 OK\r\n\r\n2f\r\ndata: {\"method\":\"notifications/progress\"}\n\n\r\n",
        "<event: message\ndata: {\"result\":",
        head,
        &call("1", "b"),
        "<HTTP/1.1 400 Bad Request\r\n\r\n",
        head,
        &call("1", "c"),
        "<HTTP/1.1 202 Accepted\r\n\r\n",
    ];
    assert_eq!(under_way(5, &pieces), ["", "a", "a", "", "", "b", "", "", "c", "unknown"]);
}
