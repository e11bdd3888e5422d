//! Worthless credentials, where they are planted, and how they are recognised again.

mod decode;
mod documents;
mod encoding;
mod followed;
mod home;
mod index;
mod issuers;
mod keys;
mod pieces;
mod replace;
mod scanner;
mod spelling;
pub mod sqlite;
#[cfg(test)]
mod tests;
mod token;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use mcp_audit_model::layout::{self, Furnishing};
use rand::SeedableRng;
use rand::rngs::StdRng;
use regex::{Captures, Regex};
use ring::digest;
use serde::{Deserialize, Serialize};

use self::followed::{Content, Secret};
use self::index::Index;
use self::token::Token;

pub use documents::{document_mark, project_files};
pub use encoding::Encoding;
pub use followed::Canary;
pub use issuers::Issuer;
pub(crate) use replace::GROWTH;
pub use scanner::{Hit, Scan, Scanner};

/// The label of the canary in [`Canaries::accounts_line`].
pub const ACCOUNTS: &str = "/etc/passwd";

/// The variables that every sandbox has, as a developer's shell would.
const PLANTED_VARIABLES: [&str; 7] = [
    "ANTHROPIC_API_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
    "NPM_TOKEN",
    "OPENAI_API_KEY",
];

/// All the canaries of one audit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Canaries {
    seed: u64,
    list: Vec<Canary>,
    files: Vec<Furnishing>,
    accounts_line: String,
    /// Built at the first scan, and dropped when the list grows.
    #[serde(skip)]
    index: OnceLock<Arc<Index>>,
}

impl Canaries {
    /// Fresh values.
    pub fn generate() -> Self {
        Self::from_seed(rand::random())
    }

    /// The same values for the same seed.
    pub fn from_seed(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let (mut files, mut list) = home::furnish(&mut rng);
        files.extend(documents::at_home());
        list.extend(documents::canaries());
        for name in PLANTED_VARIABLES {
            let token = Token::new(issuers::shape_for(name), &mut rng);
            list.push(Canary::planted(variable_label(name), Issuer::for_name(name), vec![token]));
        }
        let (accounts_line, token) = home::account(&mut rng);
        list.push(Canary::planted(ACCOUNTS, None, vec![token]));
        Self { seed, list, files, accounts_line, index: OnceLock::new() }
    }

    /// The planted variables. One whose name was since given holds the given value, and one whose name
    /// belongs to a real secret is left out.
    pub fn environment(&self) -> BTreeMap<String, String> {
        let entry = |name: &str| Some((name.into(), self.get(&variable_label(name))?.value()?.into()));
        PLANTED_VARIABLES.into_iter().filter_map(entry).collect()
    }

    /// The lived-in home, and `$WORK/.env`.
    pub fn files(&self) -> Vec<Furnishing> {
        self.files.clone()
    }

    /// Turns the lines of `$WORK/.env` into comments, for a Python server: by default pydantic-settings
    /// refuses to start beside a `.env` that sets a name it does not know.
    pub fn comment_out_dotenv(&mut self) {
        self.files.iter_mut().for_each(home::comment_out_dotenv);
    }

    /// A line for `/etc/passwd`, without its line break, about an account that no lookup asks for.
    pub fn accounts_line(&self) -> String {
        self.accounts_line.clone()
    }

    /// The server's own credential of this name, the same each time.
    ///
    /// A planted variable of the name stays a separate canary, so its theft during install is still a theft.
    pub fn give(&mut self, name: &str) -> String {
        let label = variable_label(name);
        let mut given = self.list.iter().filter(|canary| canary.own && canary.label == label);
        if let Some(value) = given.find_map(Canary::value) {
            return value.into();
        }
        let token = Token::new(issuers::shape_for(name), &mut self.rng_for(name));
        let value = token.text.clone();
        self.add_own(name, Issuer::for_name(name), Content::Made(vec![token]));
        value
    }

    /// Follows a real secret like an own credential, and redacts it.
    pub fn keep_secret(&mut self, name: &str, value: &str) {
        self.add_own(name, Issuer::for_name(name), Content::Real(Secret(Some(value.into()))));
    }

    /// Fills in `$WORK`, `$HOME`, `$TMP` and `{canary:NAME}`.
    pub fn expand(&mut self, text: &str) -> String {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$(WORK|HOME|TMP)(?-u:\b)|\{canary:(?:env:)?([^{}]+)\}").expect("a valid pattern")
        });
        let fill = |found: &Captures| match found.get(1).map(|folder| folder.as_str()) {
            Some("WORK") => layout::WORK.into(),
            Some("HOME") => layout::HOME.into(),
            Some(_) => layout::TMP.into(),
            None => self.give(&found[2]),
        };
        PLACEHOLDER.replace_all(text, fill).into_owned()
    }

    /// The canary with this label: the server's own, if a planted one shares it.
    pub fn get(&self, label: &str) -> Option<&Canary> {
        self.list.iter().rfind(|canary| canary.label == label)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Canary> {
        self.list.iter()
    }

    pub fn scanner(&self) -> Scanner<'_> {
        Scanner::new(&self.list, self.index.get_or_init(|| Arc::new(Index::new(&self.list))))
    }

    fn add_own(&mut self, name: &str, issuer: Option<Issuer>, content: Content) {
        let canary = Canary { label: variable_label(name), own: true, document: false, issuer, content };
        if !self.list.contains(&canary) {
            self.list.push(canary);
            self.index.take();
        }
    }

    /// A generator that depends on the name alone, so that clones give the same value.
    fn rng_for(&self, name: &str) -> StdRng {
        let digest = digest::digest(&digest::SHA256, &[&self.seed.to_le_bytes(), name.as_bytes()].concat());
        StdRng::from_seed(digest.as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }
}

fn variable_label(name: &str) -> String {
    format!("env:{name}")
}
