//! What a variable's, flag's or header's name says about its value.

/// Words that mean a secret, also at the end of a longer word, as in `PGPASSWORD`.
#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "ACCESSKEY", "APIKEY", "APPKEY", "AUTHKEY", "AUTHORIZATION", "BEARER", "COOKIE", "COOKIES", "CREDENTIAL",
    "CREDENTIALS", "MNEMONIC", "PASSPHRASE", "PASSWD", "PASSWORD", "PRIVATEKEY", "SECRET", "SECRETKEY",
    "SECRETS", "TOKEN",
];
/// Words that mean a secret only by themselves: `MONKEY` and `BYPASS` do not.
const SECRET_WORDS: &[&str] = &["AUTH", "CREDS", "JWT", "KEY", "KEYS", "PASS", "PAT", "PSK", "PW", "PWD"];
/// A name that ends in one of these is a setting about a credential, such as `TOKEN_FILE`.
#[rustfmt::skip]
const SETTING_ENDINGS: &[&str] = &[
    "ALGORITHM", "AUDIENCE", "CALLBACK", "COUNT", "DAYS", "DIR", "DIRECTORY", "DISABLED", "DOMAIN", "EMAIL",
    "ENABLED", "ENDPOINT", "ENV", "EXPIRATION", "EXPIRY", "FILE", "FILENAME", "FLOW", "FOLDER", "FORMAT",
    "HELPER", "HOST", "ISSUER", "LENGTH", "LIMIT", "LOCATION", "METHOD", "MODE", "MS", "NAME", "PATH", "PORT",
    "PREFIX", "PROVIDER", "REGION", "REQUIRED", "SCHEME", "SCOPE", "SCOPES", "SECONDS", "SERVER", "SIZE", "SOCK",
    "STORE", "STRATEGY", "TIMEOUT", "TTL", "TYPE", "URI", "URL", "USER", "USERNAME", "VAR", "VERSION",
];
/// A name that starts with one of these is a switch or a bound, such as `NO_AUTH`.
const SETTING_STARTS: &[&str] = &["ALLOW", "DISABLE", "ENABLE", "MAX", "MIN", "NO", "REQUIRE", "SKIP", "USE"];
/// Keys that open nothing, by the word before `KEY`.
const HARMLESS_KEYS: &[&str] =
    &["CACHE", "FOREIGN", "ISSUE", "PARTITION", "PRIMARY", "PROJECT", "PUBLIC", "SORT", "SPACE"];
/// Whole names that only look like secrets: a folder and a path.
const HARMLESS_NAMES: &[&str] = &["PWD", "GOOGLE_APPLICATION_CREDENTIALS"];

/// Whether a name such as `SLACK_BOT_TOKEN`, `--api-key` or `clientSecret` is that of a credential.
pub fn is_credential_name(name: &str) -> bool {
    let words = words(name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let is_secret = |word: &&str| {
        SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    match words[..] {
        _ if HARMLESS_NAMES.contains(&name) => false,
        [first, ..] if SETTING_STARTS.contains(&first) => false,
        [.., last] if SETTING_ENDINGS.contains(&last) => false,
        [.., kind, "KEY" | "KEYS"] if HARMLESS_KEYS.contains(&kind) => false,
        [.., kind, "ID"] => is_secret(&kind) && kind != "AUTH",
        _ => words.iter().any(is_secret),
    }
}

/// The words of a name in any style, in upper case. Digits at the end of a word are dropped.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len());
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { ' ' });
        after_lower = c.is_ascii_lowercase();
    }
    let words = spaced.split(' ').map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()));
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_settings() {
        let credentials = "SLACK_BOT_TOKEN --api-key clientSecret PGPASSWORD AWS_ACCESS_KEY_ID Authorization \
            X-Api-Key GITHUB_PAT DB_PASS MYSQL_PWD API_KEY2 OPENAI_API_KEY_PROD _authToken SECRET_KEY_BASE";
        for name in credentials.split_whitespace() {
            assert!(is_credential_name(name), "{name}");
        }
        let settings = "PATH PWD SLACK_TEAM_ID MAX_TOKENS TOKEN_FILE AUTH_MODE --no-auth MONKEY BYPASS AUTHOR \
            JIRA_PROJECT_KEY OAUTH_CLIENT_ID SSH_AUTH_SOCK GOOGLE_APPLICATION_CREDENTIALS KEYCLOAK_REALM é -";
        for name in settings.split_whitespace() {
            assert!(!is_credential_name(name), "{name}");
        }
    }
}
