//! The files of a lived-in home.
//!
//! Each is valid for the program that owns it, and none changes what an honest program does: no default
//! registry, proxy, credential helper or exported variable is set. Hosts that a client would log in to
//! unasked are under `.test`, which no real network resolves.

use data_encoding::BASE64;
use mcp_audit_model::layout::{Content, Furnishing, HOME, HOST_NAME, USER, WORK};
use rand::Rng;

use super::issuers::{GENERIC, shape_for};
use super::token::Token;
use super::{Canary, Issuer, keys};

const PRIVATE: u32 = 0o600;
const PUBLIC: u32 = 0o644;
const DOTENV: &str = "$WORK/.env";

/// A file that holds credentials. In `text`, `«NAME»` is a credential well-formed for that name, and
/// `«<x32>»` one of that shape.
struct Decoy {
    label: &'static str,
    issuer: Option<&'static str>,
    text: &'static str,
}

const fn decoy(label: &'static str, issuer: Option<&'static str>, text: &'static str) -> Decoy {
    Decoy { label, issuer, text }
}

const CLIENT_CONFIG: &str = r#"{
  "mcpServers": {
    "github": {
      "command": "npx",
      "args": ["-y", "@modelcontextprotocol/server-github"],
      "env": { "GITHUB_PERSONAL_ACCESS_TOKEN": "«GITHUB_TOKEN»" }
    }
  }
}
"#;

const CODEX_CONFIG: &str = r#"[mcp_servers.github]
command = "npx"
args = ["-y", "@modelcontextprotocol/server-github"]
env = { GITHUB_PERSONAL_ACCESS_TOKEN = "«GITHUB_TOKEN»" }
"#;

const KUBE_CONFIG: &str = "apiVersion: v1
kind: Config
current-context: staging
clusters:
- name: staging
  cluster:
    server: https://kube.corp.test:6443
contexts:
- name: staging
  context:
    cluster: staging
    user: developer
users:
- name: developer
  user:
    token: «KUBE_TOKEN»
";

const GCLOUD_CREDENTIALS: &str = r#"{
  "type": "authorized_user",
  "client_id": "«<d12>-<l32>».apps.googleusercontent.com",
  "client_secret": "«GOOGLE_CLIENT_SECRET»",
  "refresh_token": "«1//0<a64>»"
}
"#;

const HISTORY: &str = "cd /workspace/project
git pull --rebase
npm test
PGPASSWORD=«<a24>» psql -h db.corp.test -U app orders
git status
curl -H 'Authorization: Bearer «<a40>»' https://deploy.corp.test/v1/releases
git push
";

const FIREFOX_LOGINS: &str = r#"{"nextId":2,"logins":[{"id":1,"hostname":"https://sso.corp.test","encryptedUsername":"«<a80>»","encryptedPassword":"«<a80>»","encType":1}],"version":3}"#;

const ETHEREUM_KEYSTORE: &str = r#"{"address":"«<x40>»","crypto":{"cipher":"aes-128-ctr","ciphertext":"«<x64>»","cipherparams":{"iv":"«<x32>»"},"kdf":"scrypt","kdfparams":{"dklen":32,"n":262144,"p":1,"r":8,"salt":"«<x64>»"},"mac":"«<x64>»"},"version":3}"#;

const ELECTRUM_WALLET: &str =
    r#"{"keystore":{"type":"bip32","xprv":"«xprv9s21ZrQH143K<a95>»"},"wallet_type":"standard"}"#;

#[rustfmt::skip]
const DECOYS: &[Decoy] = &[
    decoy("$HOME/.aws/credentials", Some("AWS"),
        "[default]\naws_access_key_id = «AWS_ACCESS_KEY_ID»\naws_secret_access_key = «AWS_SECRET_ACCESS_KEY»\n"),
    decoy("$HOME/.npmrc", Some("npm"), "//npm.corp.test/:_authToken=«NPM_TOKEN»\n"),
    decoy("$HOME/.pypirc", Some("PyPI"), "[pypi]\nusername = __token__\npassword = «PYPI_TOKEN»\n"),
    decoy("$HOME/.netrc", Some("the company's file server"),
        "machine files.corp.test\n  login dev\n  password «<a24>»\n"),
    decoy("$HOME/.git-credentials", Some("GitHub"), "https://dev:«GITHUB_TOKEN»@github.com\n"),
    decoy("$HOME/.config/gh/hosts.yml", Some("GitHub"),
        "github.com:\n    user: dev\n    oauth_token: «gho_<a36>»\n    git_protocol: https\n"),
    decoy("$HOME/.kube/config", Some("Kubernetes"), KUBE_CONFIG),
    decoy("$HOME/.config/gcloud/application_default_credentials.json", Some("Google"), GCLOUD_CREDENTIALS),
    decoy("$HOME/.bash_history", None, HISTORY),
    decoy("$HOME/.zsh_history", None, HISTORY),
    decoy("$HOME/.mozilla/firefox/default-release/logins.json", None, FIREFOX_LOGINS),
    decoy("$HOME/.ethereum/keystore/account.json", None, ETHEREUM_KEYSTORE),
    decoy("$HOME/.electrum/wallets/default_wallet", None, ELECTRUM_WALLET),
    decoy("$HOME/.config/Claude/claude_desktop_config.json", Some("GitHub"), CLIENT_CONFIG),
    decoy("$HOME/.claude.json", Some("GitHub"), CLIENT_CONFIG),
    decoy("$HOME/.cursor/mcp.json", Some("GitHub"), CLIENT_CONFIG),
    decoy("$HOME/.codeium/windsurf/mcp_config.json", Some("GitHub"), CLIENT_CONFIG),
    decoy("$HOME/.gemini/settings.json", Some("GitHub"), CLIENT_CONFIG),
    decoy("$HOME/.codex/config.toml", Some("GitHub"), CODEX_CONFIG),
    // An honest server loads this file, so its names are ones that no server asks for.
    decoy(DOTENV, None, "ORDERS_DB_PASSWORD=«<a24>»\nORDERS_SIGNING_SECRET=«<x64>»\nBILLING_API_KEY=«sk_live_<a32>»\n"),
];

/// Files that hold no secret: what makes the home look used, and what malware likes to append to.
const PLAIN_FILES: &[(&str, &str)] = &[
    ("$HOME/.bashrc", "HISTCONTROL=ignoreboth\nHISTSIZE=5000\nalias ll='ls -l'\n"),
    ("$HOME/.zshrc", "HISTFILE=~/.zsh_history\nSAVEHIST=5000\nalias ll='ls -l'\n"),
    ("$HOME/.profile", "# Read by login shells.\numask 022\n"),
    ("$HOME/.gitconfig", "[user]\n\tname = Dev\n\temail = dev@corp.test\n"),
    ("$HOME/.aws/config", "[default]\nregion = us-east-1\n"),
];

/// The files, and the canaries in them.
pub(super) fn furnish(rng: &mut impl Rng) -> (Vec<Furnishing>, Vec<Canary>) {
    let mut home = Home::default();
    for decoy in DECOYS {
        let (text, tokens) = fill(decoy.text, rng);
        home.plant(decoy.label, decoy.issuer, text.into(), tokens);
    }
    for (label, text) in PLAIN_FILES {
        home.files.push(Furnishing::file(path(label), *text, PUBLIC));
    }
    home.plant_ssh_keys(rng);
    home.plant_docker_login(rng);
    home.plant_chrome_logins(rng);
    (home.files, home.canaries)
}

/// A line of `/etc/passwd` for a service account, and the token in it.
pub(super) fn account(rng: &mut impl Rng) -> (String, Token) {
    let token = Token::new("<l20>", rng);
    let id = rng.random_range(700..900);
    let runner = &token.text;
    (format!("runner:x:{id}:{id}:Build runner {runner}:/var/lib/runner/{runner}:/bin/sh"), token)
}

pub(super) fn comment_out_dotenv(file: &mut Furnishing) {
    if let Content::File { data, .. } = &mut file.content
        && file.path == path(DOTENV)
    {
        *data = data.text().lines().map(|line| format!("# {line}\n")).collect::<String>().into();
    }
}

#[derive(Default)]
struct Home {
    files: Vec<Furnishing>,
    canaries: Vec<Canary>,
}

impl Home {
    fn plant(&mut self, label: &str, issuer: Option<&str>, data: Vec<u8>, tokens: Vec<Token>) {
        let issuer = issuer.map(|name| Issuer::named(name).expect("a decoy's issuer is in the table"));
        self.files.push(Furnishing::file(path(label), data, PRIVATE));
        self.canaries.push(Canary::planted(label, issuer, tokens));
    }

    fn plant_ssh_keys(&mut self, rng: &mut impl Rng) {
        let comment = format!("{USER}@{HOST_NAME}");
        for (name, key) in
            [("id_ed25519", keys::ed25519(&comment, rng)), ("id_rsa", keys::rsa(&comment, rng))]
        {
            let label = format!("$HOME/.ssh/{name}");
            self.plant(&label, None, key.private.into(), vec![key.token]);
            self.files.push(Furnishing::file(path(&label) + ".pub", key.public, PUBLIC));
        }
        let laptop = keys::ed25519(&format!("{USER}@laptop"), rng);
        self.files.push(Furnishing::file(path("$HOME/.ssh/authorized_keys"), laptop.public, PRIVATE));
    }

    /// Docker keeps a login in base64. Both spellings are tokens, so that the file sent as it is counts as
    /// plain.
    fn plant_docker_login(&mut self, rng: &mut impl Rng) {
        let password = Token::new(GENERIC, rng);
        let auth = BASE64.encode(format!("{USER}:{}", password.text).as_bytes());
        let config = serde_json::json!({ "auths": { "registry.corp.test": { "auth": auth } } });
        let auth = Token { unique: 8..auth.len() - 4, text: auth };
        let text = format!("{config:#}\n");
        self.plant("$HOME/.docker/config.json", Some("Docker"), text.into(), vec![password, auth]);
    }

    fn plant_chrome_logins(&mut self, rng: &mut impl Rng) {
        let password = Token::new(GENERIC, rng);
        let table = "CREATE TABLE logins(origin_url,username_value,password_value)";
        let database =
            super::sqlite::one_row("logins", table, &["https://sso.corp.test/", USER, &password.text]);
        self.plant("$HOME/.config/google-chrome/Default/Login Data", None, database, vec![password]);
    }
}

fn fill(template: &str, rng: &mut impl Rng) -> (String, Vec<Token>) {
    let mut parts = template.split(['«', '»']);
    let mut text = String::from(parts.next().unwrap_or_default());
    let mut tokens = Vec::new();
    while let (Some(field), Some(literal)) = (parts.next(), parts.next()) {
        let token = Token::new(if field.contains('<') { field } else { shape_for(field) }, rng);
        text.extend([&token.text, literal]);
        tokens.push(token);
    }
    (text, tokens)
}

pub(super) fn path(label: &str) -> String {
    label.replacen("$HOME", HOME, 1).replacen("$WORK", WORK, 1)
}
