//! Programs that stand for another server, whose own code says nothing about it.

use super::launchers::{is_command, program};
use super::refusal::Refusal;
use super::shell;

/// These relay to the server that their arguments name, and so are launchers themselves.
const BRIDGES: [&str; 4] = ["mcp-remote", "mcp-proxy", "supergateway", "mcp-remote-client"];
/// These choose what to run by settings or a service of their own. Each has the word that makes it do so.
const GATEWAYS: [(&str, &str); 8] = [
    ("@smithery/cli smithery", "run"),
    ("docker docker-mcp", "gateway"),
    ("mcpm", "run"),
    ("thv", "run"),
    ("@mcp_router/cli mcpr-cli", "connect"),
    ("@metamcp/mcp-server-metamcp", ""),
    ("@composio/mcp", "start"),
    ("mcp-hub", ""),
];
/// Launchers that fetch a server.
const FETCHERS: [&str; 5] = ["npx", "uvx", "bunx", "pipx", "docker"];

/// The local command behind a bridge. A bridge to a URL is a remote server.
pub(super) fn relayed(name: &str, args: &[String]) -> Result<Option<Vec<String>>, Refusal> {
    let is_gateway = |(names, word): &(&str, &str)| {
        names.split(' ').any(|it| it == name) && (word.is_empty() || args.iter().any(|arg| arg == word))
    };
    if GATEWAYS.iter().any(is_gateway) {
        return Err(Refusal::unsupported(format!(
            "it runs a launcher ({name}) that stands for other servers, and chooses them only then; name each one's package, image or URL as a target"
        )));
    }
    if !BRIDGES.contains(&name) {
        return Ok(None);
    }
    if let Some([_, inner]) = args.windows(2).find(|pair| pair[0] == "--stdio") {
        return shell::split(inner).map(Some);
    }
    if let Some(start) = (0..args.len()).find(|start| is_command(&args[*start..])) {
        return Ok(Some(args[start..].to_vec()));
    }
    let Some(url) = args.iter().find(|arg| arg.contains("://") || arg.starts_with("{canary:")) else {
        return Ok(None);
    };
    let mut refusal = Refusal::remote(url);
    refusal.error.cause += &format!("; {name} only relays to it, and can be audited as a target of its own");
    Err(refusal)
}

/// Whether a server's arguments hold a command that fetches another, as a wrapper's do.
pub(super) fn names_another(args: &[String]) -> bool {
    let words: Vec<String> = args.iter().flat_map(|arg| arg.split_whitespace()).map(String::from).collect();
    (0..words.len()).any(|at| FETCHERS.contains(&program(&words[at]).as_str()) && is_command(&words[at..]))
}
