//! What the fuzzer `confine` runs.

use std::sync::Arc;

use mcp_audit_model::manifest::{Definition, Manifest};
use mcp_audit_targets::permits::Permits;
use serde_json::Value;

use crate::definitions::Definitions;
use crate::grants::Grants;
use crate::guard::Guard;
use crate::log::Log;
use crate::messages::Messages;
use crate::options::Options;
use crate::secrets::Mask;

/// Those of a server whose one approved tool is `a`, with no description.
pub(crate) fn messages() -> Messages {
    let tools = vec![Definition { name: "a".into(), ..Definition::default() }];
    let manifest = Manifest { tools, ..Manifest::default() };
    let grants = Grants::new(Permits::of(&manifest), &Options::default());
    let guard = Arc::new(Guard::new(grants, Log::new(String::new(), Vec::new())));
    Messages { guard, definitions: Definitions::new(&manifest, Mask::new([])), shown: Vec::new() }
}

/// Whatever a server says, the client gets JSON, and no tool but the approved one.
pub fn confine(data: &[u8]) {
    let messages = messages();
    for line in String::from_utf8_lossy(data).lines() {
        messages
            .on_client(r#"{"id":1,"method":"tools/call","params":{"name":"a","task":{}}}"#, &mut Vec::new());
        messages.guard.tell("a refusal");
        let Some(passed) = messages.on_server(line) else { continue };
        assert!(serde_json::from_str::<serde::de::IgnoredAny>(&passed).is_ok(), "{passed}");
        let passed: Value = serde_json::from_str(&passed).unwrap_or_default();
        let batch = passed.as_array().map_or(std::slice::from_ref(&passed), Vec::as_slice);
        let mut tools = batch.iter().filter_map(|message| message["result"]["tools"].as_array()).flatten();
        assert!(
            tools.all(|tool| Definition::from(tool.as_object().cloned().unwrap_or_default()).name == "a")
        );
    }
}
