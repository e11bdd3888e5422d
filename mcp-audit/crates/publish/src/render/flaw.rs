//! What a maintainer is told of a flaw. The text is still the server's: callers make it safe.

use mcp_audit_model::manifest::{Ecosystem, Finding, FindingCode, Manifest, Phase};
use mcp_audit_targets::target::LIST_FILE;

/// Whether it has a flaw whose details its publisher keeps back.
pub(crate) fn is_withheld(manifest: &Manifest) -> bool {
    manifest.findings.iter().any(|finding| finding.code == FindingCode::Withheld)
}

/// Labels and values. Empty for a finding that is no flaw.
pub(crate) fn lines(manifest: &Manifest, finding: &Finding) -> Vec<(&'static str, String)> {
    let Some(flaw) = &finding.flaw else { return Vec::new() };
    let tool = match &finding.phase {
        Phase::Tool(name) => Some(name.as_str()),
        _ => None,
    };
    let rows = [
        ("class", format!("{}, OWASP {}", flaw.cwe, flaw.owasp)),
        ("with", flaw.settings.join(" ")),
        (
            "call",
            tool.zip(flaw.call.as_ref()).map(|(tool, call)| format!("{tool} {call}")).unwrap_or_default(),
        ),
        ("fix", flaw.fix.clone()),
        ("replay", replay(manifest, tool)),
    ];
    rows.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

/// With what the user gave the audit. The rest is learnt again.
fn replay(manifest: &Manifest, tool: Option<&str>) -> String {
    let (server, conditions) = (&manifest.server, &manifest.conditions);
    // No flag says how to install it, so the list's entry has to, and that gives the rest as well.
    let is_listed = conditions.has_install_options();
    let target = match server.ecosystem {
        Ecosystem::Npm | Ecosystem::Pypi | Ecosystem::Local if is_listed => server
            .id
            .iter()
            .fold(format!("{}:{}", server.ecosystem, server.name), |name, id| format!("{name}~{id}")),
        _ if is_listed => "ENTRY".into(),
        Ecosystem::Local => "FOLDER".into(),
        Ecosystem::Mcpb => "BUNDLE".into(),
        Ecosystem::Git => format!("git+URL#{}", server.version),
        _ => mcp_audit_model::manifest::Server { id: None, ..server.clone() }.to_string(),
    };
    let is_given = |part: &&String| !is_listed && !conditions.learnt.contains(*part);
    let mut words = vec!["sudo".into(), "mcp-audit".into(), "replay".into(), target];
    words.extend(is_listed.then(|| format!("--list={LIST_FILE}")));
    words.extend(tool.map(|tool| format!("--tool={tool}")));
    words.extend(conditions.as_of.iter().map(|date| format!("--as-of={date}")));
    words.extend(conditions.env.iter().filter(is_given).map(|name| format!("--env={name}")));
    let args = Vec::from_iter(conditions.args.iter().filter(is_given).cloned());
    words.extend((!args.is_empty()).then(|| "--".into()).into_iter().chain(args));
    let quoted = |word: &String| match word
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_=:@./".contains(&byte))
    {
        true => word.clone(),
        false => shlex::try_quote(word).unwrap_or_default().into_owned(),
    };
    Vec::from_iter(words.iter().map(quoted)).join(" ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diff::tests::manifest;

    #[test]
    fn a_server_with_install_options_is_replayed_from_its_list() {
        let command = |installed: &str| {
            let conditions = json!({ "conditions": { "installed": [installed], "args": ["-v"] } });
            replay(&manifest("1.0.0", conditions), Some("send"))
        };
        assert_eq!(command("from uv.lock"), "sudo mcp-audit replay npm:mailer@1.0.0 --tool=send -- -v");
        for given in ["with plug-in", "from a registry of its own"] {
            assert_eq!(command(given), "sudo mcp-audit replay npm:mailer --list=mcp-audit.toml --tool=send");
        }
    }
}
