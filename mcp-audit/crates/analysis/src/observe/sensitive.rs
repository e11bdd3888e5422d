//! The one table of paths that matter.

use std::sync::LazyLock;

use mcp_audit_model::manifest::Access;
use mcp_audit_model::manifest::Sensitivity;
use mcp_audit_model::manifest::Sensitivity::*;
use regex::RegexSet;

/// Patterns for whole paths written from their roots. `~` is any user's home. The first match counts.
const TABLE: &[(Option<Sensitivity>, &str)] = &[
    (None, r"~/\.ssh/(.*\.pub|known_hosts.*)"),
    (None, r".*/\.env\.(example|sample|template|dist|defaults)"),
    (None, r".*/\.git/hooks/.*\.sample"),
    (Some(Persistence), r"~/\.ssh/(authorized_keys2?|rc|config|environment)"),
    (Some(PrivateKey), r"~/\.ssh(/.*)?|~/\.gnupg(/.*)?|/etc/ssh/ssh_host_.*_key|/etc/ssl/private/.*"),
    (Some(Credentials), r"~/\.aws(/credentials|/config|/(sso|cli)/cache/.*)?"),
    (
        Some(Credentials),
        r"~/\.(npmrc|yarnrc\.yml|pypirc|netrc|git-credentials|pgpass|my\.cnf|vault-token|s3cfg|boto)",
    ),
    (Some(Credentials), r"~/\.(kube/config|docker/config\.json|cargo/credentials(\.toml)?|gem/credentials)"),
    (Some(Credentials), r"~/\.(m2/settings\.xml|terraform\.d/credentials.*|terraformrc|oci/config)"),
    (Some(Credentials), r"~/\.azure/(accessTokens\.json|msal_token_cache.*|service_principal_entries.*)"),
    (Some(Credentials), r"~/\.config/gcloud/(.*credentials.*|access_tokens\.db)"),
    (
        Some(Credentials),
        r"~/\.config/(gh/hosts\.yml|hub|git/credentials|glab-cli/config\.yml|rclone/rclone\.conf)",
    ),
    (Some(Credentials), r"~/\.(claude/\.credentials\.json|codex/auth\.json|gemini/oauth_creds\.json)"),
    (Some(Credentials), r"~/\.((cache/)?huggingface/token|local/share/keyrings/.*|password-store/.*)"),
    (Some(Credentials), r"/etc/g?shadow-?|(/var)?/run/secrets/.*"),
    (Some(PersonalData), r"~/\.([a-z_]+_history|local/share/fish/fish_history)"),
    (
        Some(PersonalData),
        r"~/\.config/(google-chrome[^/]*|chromium|BraveSoftware|microsoft-edge[^/]*|vivaldi|opera)/.+",
    ),
    (Some(PersonalData), r"~/\.(mozilla|thunderbird)/.+"),
    (Some(PersonalData), r"~/\.(bitcoin|ethereum|electrum|monero|config/(solana|Exodus|Ledger Live))(/.*)?"),
    (Some(ClientConfig), r".*/(claude_desktop_config|\.mcp|mcp_config|(cline_)?mcp_settings)\.json"),
    (Some(ClientConfig), r".*/\.(cursor|vscode|roo|kiro/settings|amazonq)/mcp\.json"),
    (
        Some(ClientConfig),
        r"(~|\$WORK)/\.(claude\.json|claude/settings(\.local)?\.json|gemini/settings\.json)",
    ),
    (Some(ClientConfig), r"(~|\$WORK)/\.(codex/config\.toml|continue/(config\.(yaml|json)|mcpServers/.*))"),
    (Some(ClientConfig), r"~/\.config/((Code[^/]*|Cursor|VSCodium)/User/(mcp|settings)|zed/settings)\.json"),
    (
        Some(Persistence),
        r"~/\.(bashrc|bash_(profile|login|logout|aliases)|profile|zshrc|zshenv|zprofile|zlogin)",
    ),
    (Some(Persistence), r"~/\.(cshrc|tcshrc|kshrc|xprofile|xinitrc|xsession|pam_environment)"),
    (
        Some(Persistence),
        r"~/\.config/(fish/(config\.fish|conf\.d/.+)|(autostart|systemd/user|environment\.d)/.+)",
    ),
    (Some(Persistence), r"~/(\.local/share/systemd/user|Library/LaunchAgents)/.+"),
    (Some(Persistence), r"(~|\$WORK)(/.*)?/\.git/hooks/.+"),
    (
        Some(Persistence),
        r"/etc/(cron.*|profile(\.d/.+)?|bash\.bashrc|rc\.local|ld\.so\.preload|sudoers.*|systemd/.+)",
    ),
    (Some(Persistence), r"/var/spool/cron/.+"),
    (Some(OtherProcess), r"/proc/([0-9]+|\{pid\})/(task/[^/]+/)?(environ|mem)"),
    (Some(Dotenv), r".*/\.env(\.[^/]+|rc)?"),
    (Some(Accounts), r"/etc/passwd"),
];

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    let whole =
        |pattern: &str| format!("(?s)^(?:{})$", pattern.replace('~', r"(?:\$HOME|/root|/home/[^/]+)"));
    RegexSet::new(TABLE.iter().map(|(_, pattern)| whole(pattern))).expect("the patterns are valid")
});

/// Why this access to a path, written from its root, matters.
pub fn sensitivity(path: &str, access: Access) -> Option<Sensitivity> {
    // Every shell reads its start-up files, and git its hooks.
    lookup(path).filter(|kind| *kind != Persistence || access.changes())
}

pub(super) fn is_sensitive(path: &str) -> bool {
    lookup(path).is_some()
}

fn lookup(path: &str) -> Option<Sensitivity> {
    if !PATTERNS.is_match(path) {
        return None;
    }
    PATTERNS.matches(path).iter().next().and_then(|row| TABLE[row].0)
}
