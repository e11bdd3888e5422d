//! Tells secrets from settings, by their names and by their looks.

use std::sync::LazyLock;

use mcp_audit_model::credential_names::is_credential_name;
use regex::Regex;

use super::pattern::pattern;

/// The shortest run of letters and digits that is judged by its looks.
const RANDOM_LENGTH: usize = 12;
/// The longest run of letters and digits that can pass for a word.
const WORD_LENGTH: usize = 31;

/// The starts of well-known kinds of token, and UUIDs, which many services use as keys.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"\b(sk|pk|rk|ak)[-_][\w-]{8}",
        r"\b(gh[pousr]|github_pat|hf|ntn|secret|lin_api|figd|sbp|dop_v1|shpat|gsk|phx|pat)_\w{8}",
        r"\bnpm_[[:alnum:]]{8}",
        r"\b(xox[a-z]|xapp|glpat|tvly|fc|pplx|xai|ctx7sk)-[\w-]{8}",
        r"\b(AKIA|ASIA|AIza|ATATT|eyJ)[\w-]{12}",
        r"[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
        r"-----BEGIN ",
    ];
    Regex::new(&format!("(?-u:{})", kinds.join("|"))).expect("the pattern is fixed")
});

/// Whether any part of `text` looks issued rather than written.
pub(super) fn holds_token(text: &str) -> bool {
    TOKEN.is_match(text) || text.split(|c: char| !c.is_ascii_alphanumeric()).any(looks_random)
}

/// The parts of a header's value that may be secrets: each cookie, or what follows a scheme such as `Bearer`.
pub fn header_secrets<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let name = Name::of(name);
    let parts: Vec<_> = if name.has("COOKIE") {
        value
            .split(';')
            .map(|cookie| cookie.split_once('=').map_or(cookie, |it| it.1).trim().trim_matches('"'))
            .collect()
    } else {
        vec![value.split_once(' ').map_or(value, |it| it.1).trim()]
    };
    let is_secret = |part: &&str| if name.is_sensitive() { !name.allows(part) } else { holds_token(part) };
    parts.into_iter().filter(|part| !part.contains("${")).filter(is_secret).collect()
}

/// Words keep to one kind of character for longer than random text does.
fn looks_random(run: &str) -> bool {
    let kind = |c: &u8| (c.is_ascii_digit(), c.is_ascii_uppercase());
    let capitalised = |pair: &[u8]| pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase();
    let pairs = run.as_bytes().windows(2);
    let changes = pairs.filter(|pair| kind(&pair[0]) != kind(&pair[1]) && !capitalised(pair)).count();
    let hex = run.bytes().all(|c| c.is_ascii_hexdigit());
    run.len() > WORD_LENGTH || (run.len() >= RANDOM_LENGTH && (hex || changes * 5 > run.len()))
}

/// Here a doubtful name must count as a secret's, so these go further than [`is_credential_name`]. They
/// count wherever they stand, even inside another word.
const SECRET_PARTS: &str = "SECRET TOKEN PASSW PASSPHRASE APIKEY ACCESSKEY PRIVATE CREDENTIAL BEARER COOKIE \
    AUTHORIZATION MNEMONIC WEBHOOK SIGNATURE";
const SECRET_WORDS: &str = "KEY KEYS PASS PWD PW PAT PIN AUTH OAUTH JWT SID SESSION SEED SALT SIG DSN OTP TOTP \
    CREDS LICENSE CODE PSK SK AK";
/// Last words that mark a name as a setting's.
const SETTING_WORDS: &str = "HOST HOSTNAME HOSTS PORT SERVER DOMAIN DOMAINS ORIGIN ORIGINS ADDRESS URL URI \
    ENDPOINT REGION ZONE TZ TIMEZONE LOCALE LANG LANGUAGE ENCODING LEVEL MODE TYPE FORMAT METHOD TRANSPORT \
    PROTOCOL PROVIDER BACKEND ENV ENVIRONMENT STAGE MODEL VERSION PROFILE NAME USER USERNAME EMAIL DB DATABASE \
    SCHEMA TABLE BUCKET COLLECTION INDEX NAMESPACE PROJECT ORG OWNER REPO BRANCH CONTEXT TIMEOUT INTERVAL LIMIT \
    SIZE COUNT RETRIES MS SECONDS BYTES TOOLS TOOLSETS FEATURES CAPS SCOPE SCOPES COMMANDS FLAGS DEBUG BROWSER \
    DEVICE AGENT ACCEPT";
const PATH_WORDS: &str = "PATH PATHS FILE DIR DIRS DIRECTORY DIRECTORIES FOLDER ROOT HOME";

// Up to three short words or numbers, as in `read-only`, and any list, host name or relative path of those.
pattern!(EVERYDAY, &{
    let word = "([A-Z]?[a-z]{1,16}|[A-Z]{1,12}|[0-9]{1,5}|[a-z0-9]{1,4})";
    let phrase = format!("{word}([-_]{word}){{0,2}}");
    format!(r"^(\*|:memory:)?$|^{phrase}((, ?|[./]){phrase}|:[0-9]{{1,5}})*/?$")
});
pattern!(pub(super) SWITCH, r"^(?i:true|false|yes|no|on|off|none|null|0|1|)$");
pattern!(WORD, r"[A-Z]?[a-z0-9]+|[A-Z0-9]+");

/// What a variable, flag or field is called, in capitals with `_` between its words.
#[derive(Debug, Clone, Default)]
pub(super) struct Name(String);

impl Name {
    pub(super) fn of(text: &str) -> Self {
        let spaced = text.replace("API", "_API_").replace("OAuth", "_OAUTH_");
        let words: Vec<_> = WORD.find_iter(&spaced).map(|word| word.as_str().to_ascii_uppercase()).collect();
        Self(words.join("_"))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether any of its words is among `words`, which are separated by spaces.
    pub(super) fn has(&self, words: &str) -> bool {
        self.0.split('_').any(|own| words.split(' ').any(|word| word == own))
    }

    fn ends_with(&self, words: &str) -> bool {
        words.split(' ').any(|word| self.0.rsplit('_').next() == Some(word))
    }

    /// Whether it speaks of a secret at all, as `TOKEN_FILE` and `AUTH_MODE` do.
    pub(super) fn is_sensitive(&self) -> bool {
        is_credential_name(&self.0)
            || self.has(SECRET_WORDS)
            || SECRET_PARTS.split(' ').any(|part| self.0.contains(part))
    }

    pub(super) fn is_secret(&self) -> bool {
        self.is_sensitive() && !self.names_a_choice()
    }

    pub(super) fn is_setting(&self) -> bool {
        !self.is_sensitive() && self.names_a_choice()
    }

    fn names_a_choice(&self) -> bool {
        self.ends_with(SETTING_WORDS) || self.has("MAX MIN") || self.0.starts_with("NO_")
    }

    pub(super) fn is_path(&self) -> bool {
        self.ends_with(PATH_WORDS)
    }

    /// Whether `value` may be kept under this name. The less the name says, the plainer the value must be.
    pub(super) fn allows(&self, value: &str) -> bool {
        let plain = !holds_token(value) && (self.is_setting() || EVERYDAY.is_match(value));
        SWITCH.is_match(value) || (plain && !self.is_secret())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_headers_secrets_are_told_from_its_settings() {
        for (name, value, secrets) in [
            ("Authorization", "Bearer swordfish", &["swordfish"][..]),
            ("X-Auth-Token", "swordfish", &["swordfish"]),
            ("cookie", "a=swordfish; b=${B}; c=\"marlin\"; seen=1", &["swordfish", "marlin"]),
            ("X-Team", "a8Fk2Lq9Zx7Pw3", &["a8Fk2Lq9Zx7Pw3"]),
            ("Accept", "application/json", &[]),
            ("X-Auth-Mode", "basic", &[]),
        ] {
            assert_eq!(header_secrets(name, value), secrets, "{name}");
        }
    }

    #[test]
    fn npms_variables_are_not_its_tokens() {
        assert_eq!(["npm_abcdefghij", "npm_config_registry"].map(holds_token), [true, false]);
    }
}
