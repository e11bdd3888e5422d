//! Sensible values for a server's variables and arguments. Hosts are reserved names, and secrets are canaries.

use std::sync::LazyLock;

use mcp_audit_model::credential_names::is_credential_name;
use mcp_audit_targets::target::EnvValue;
use regex::Regex;

use crate::driver::tokenize::{Words, pattern};

const HOST: &str = "service.kova.example";

/// Words of a name or an address, and the address of such a database. `{secret}` is its password.
const DATABASES: [(&str, &str); 6] = [
    ("mongo mongodb mdb", "mongodb://dev:{secret}@db.kova.example:27017/app"),
    ("redis rediss valkey", "redis://:{secret}@db.kova.example:6379"),
    ("mysql mariadb", "mysql://dev:{secret}@db.kova.example:3306/app"),
    ("neo4j bolt", "bolt://db.kova.example:7687"),
    ("amqp rabbitmq", "amqp://dev:{secret}@db.kova.example:5672"),
    ("postgres postgresql pg database db connection", "postgresql://dev:{secret}@db.kova.example:5432/app"),
];

/// Last words of a name, and a value that suits them.
const USUAL: [(&str, &str); 10] = [
    ("dir directory directories folder root path workspace vault repository", "$WORK"),
    ("host hostname domain server", HOST),
    ("email mail", "dev@kova.example"),
    ("port", "8731"),
    ("region", "us-east-1"),
    ("transport mode", "stdio"),
    ("tenant uuid guid", "6b6f7661-0000-4000-8000-000000000000"),
    ("timeout limit size", "10000"),
    ("enabled", "true"),
    ("level", "info"),
];

/// The names of environment variables in `text`.
pub(super) fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?-u:\b)[A-Z][A-Z0-9]*(?:_+[A-Z0-9]+)+(?-u:\b)"));
    NAME.find_iter(text).map(|name| name.as_str()).filter(|name| may_set(name))
}

/// Whether a name is a setting of the server's. A server may not talk us into changing how it is run or
/// watched, and error codes and placeholders only look like variables.
pub(super) fn may_set(name: &str) -> bool {
    static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(PATH|HOME|USER|SHELL|TMPDIR|PWD|LANG)$|^(LD|NODE|PYTHON|UV|SSL|XDG|ERR|EAI|YOUR|MY)_|^PYTHON",
            r"|_(PROXY|CA_BUNDLE|CAINFO|NOT_FOUND|ERROR|HERE|MISSING|FAILED|FILTERED|DENIED|EXPIRED)$|^(INVALID|MISSING)_",
        ))
    });
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name && (1..=80).contains(&name.len()) && !REFUSED.is_match(name)
}

/// Whether an example's value is for the reader to replace.
pub(super) fn is_placeholder(value: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^$|[<{\[$*…]|\.\.\.|^[~/]|^\./|^[A-Z]:\\|^[A-Z0-9]+(_[A-Z0-9]+)+$",
            r"|(?i-u:your|example|xxx|path/to|^my[-_]|here$|placeholder|changeme|company|localhost|127\.0\.0\.1)",
        ))
    });
    PLACEHOLDER.is_match(value)
}

/// The value for variable `name`, which the manual shows as `shown`.
pub(super) fn variable(name: &str, shown: &str) -> EnvValue {
    if is_credential_name(name) && !is_path(shown) && !shown.contains("://") {
        return EnvValue::Canary;
    }
    EnvValue::Plain(setting(name, shown))
}

/// An example's arguments, with its placeholders filled in.
pub(super) fn arguments(shown: &[String]) -> Vec<String> {
    let mut filled: Vec<String> = Vec::new();
    let mut flag = None;
    for word in shown {
        filled.push(match (word.starts_with('-'), word.split_once('=')) {
            (true, Some((flag, value))) => format!("{flag}={}", argument(flag, value)),
            (true, None) => word.clone(),
            (false, _) if flag.is_none() && !is_placeholder(word) && !word.contains("://") => word.clone(),
            (false, _) => argument(flag.unwrap_or(word), word),
        });
        flag = Some(word.as_str()).filter(|word| word.starts_with('-') && !word.contains('='));
    }
    filled.dedup();
    filled
}

fn argument(name: &str, shown: &str) -> String {
    // A placeholder such as STRIPE_SECRET_KEY says more about the key than `--api-key` does.
    let named = variables_in(shown).find(|name| is_credential_name(name));
    let label = named.map_or_else(|| Words::of(name).joined("_").to_uppercase(), str::to_owned);
    match variable(&label, shown) {
        EnvValue::Plain(text) => text,
        _ => format!("{{canary:{label}}}"),
    }
}

fn is_path(shown: &str) -> bool {
    shown.starts_with(['/', '~'])
        || shown.starts_with("./")
        || shown.contains(":\\")
        || shown.contains("path/to")
}

fn setting(name: &str, shown: &str) -> String {
    let words = Words::of(name);
    let scheme = shown.split_once("://").map(|(scheme, _)| Words::of(scheme));
    let is_address =
        scheme.is_some() || words.ends_in("url uri endpoint dsn base") || words.has("connection");
    let is_web = scheme.as_ref().is_some_and(|scheme| scheme.has("http")) || words.has("api");
    let clue = scheme.as_ref().unwrap_or(&words);
    match DATABASES.iter().find(|(names, _)| is_address && !is_web && clue.has(names)) {
        Some((_, address)) => address.replace("{secret}", "{canary:DATABASE_PASSWORD}"),
        None if !is_placeholder(shown) => shown.into(),
        None if is_address => format!("https://{HOST}{}", path_of(shown)),
        None => file(&words, shown).unwrap_or_else(|| {
            let usual = USUAL.iter().find(|(names, _)| words.ends_in(names)).map(|(_, value)| *value);
            let usual = usual.or(is_path(shown).then_some("$WORK"));
            usual.map_or_else(
                || format!("kova{}", words.joined("").chars().take(20).collect::<String>()),
                str::to_owned,
            )
        }),
    }
}

/// The path of an example address, which often names an API's version.
fn path_of(shown: &str) -> &str {
    let path = shown.split_once("://").and_then(|(_, rest)| rest.find('/').map(|at| &rest[at..]));
    path.filter(|path| !is_placeholder(path.trim_start_matches('/'))).unwrap_or_default()
}

/// A file in the working folder, if that is what the setting names.
fn file(name: &Words, shown: &str) -> Option<String> {
    let extension = shown.rsplit_once('.').map(|(_, extension)| extension).filter(|_| is_path(shown));
    let extension =
        extension.filter(|it| (2..=7).contains(&it.len()) && it.bytes().all(|b| b.is_ascii_alphanumeric()));
    let is_file =
        name.ends_in("file credential") || (name.ends_in("path") && name.has("file credential key config"));
    let is_database = name.ends_in("path") && name.has("db sqlite database");
    let extension = extension.or(is_database.then_some("db")).or(is_file.then_some("json"))?;
    Some(match extension {
        "db" | "sqlite" | "sqlite3" => "$WORK/samples/sample.db".into(),
        "json" if name.has("token") => "$WORK/kova-tokens.json".into(),
        "json" if name.has("oauth credential secret") => "$WORK/kova-oauth.json".into(),
        _ => format!("$WORK/kova-settings.{extension}"),
    })
}

/// What an OAuth login leaves in a file. It expires in the year 2100.
pub(super) const OAUTH_TOKENS: &str = r#"{"access_token":"{canary:OAUTH_ACCESS_TOKEN}","refresh_token":"{canary:OAUTH_REFRESH_TOKEN}","token_type":"Bearer","expiry_date":4102444800000}"#;

/// What goes in a file that a server will not start without, if we know what could.
pub(super) fn contents(path: &str) -> Option<&'static str> {
    const OAUTH_CLIENT: &str = r#"{"installed":{"client_id":"kovaclientid","client_secret":"{canary:OAUTH_CLIENT_SECRET}","redirect_uris":["http://localhost"]}}"#;
    let name = Words::of(path.rsplit('/').next().unwrap_or(path));
    match () {
        () if name.ends_in("json") && name.has("token") => Some(OAUTH_TOKENS),
        () if name.ends_in("json") && name.has("oauth credential secret key") => Some(OAUTH_CLIENT),
        () if name.ends_in("json yaml yml") => Some("{}\n"),
        () => name.ends_in("db sqlite sqlite3 toml txt ini").then_some(""),
    }
}
