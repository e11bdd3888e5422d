use serde_json::{Value, json};

use super::*;

fn needs(readme: &str, description: &Value) -> Needs {
    Needs::new(Recipe::default(), Manual::parse("@acme/notes-mcp", readme, description))
}

/// A recipe as a shell line.
fn line(recipe: &Recipe) -> String {
    let variable = |(name, value): (&String, &EnvValue)| match value {
        EnvValue::Plain(text) => format!("{name}={text}"),
        _ => name.clone(),
    };
    let files = recipe.files.keys().map(|path| format!("<{path}"));
    recipe.env.iter().map(variable).chain(recipe.args.clone()).chain(files).collect::<Vec<_>>().join(" ")
}

fn next(needs: &Needs, output: &str, missing: &[&str]) -> String {
    let failed = needs.first();
    needs
        .after(&failed, output, missing)
        .iter()
        .find(|recipe| **recipe != failed)
        .map(line)
        .unwrap_or_default()
}

const README: &str = r#"Set NOTES_OTHER_TOKEN for other things.
```sh
npm install -g @acme/notes-mcp --verbose
```
```jsonc
"notes": {
  "command": "npx", // or bunx
  "args": ["-y", "@acme/notes-mcp@latest", "serve", "/Users/me/notes", "/path/to/more", "--api-key=YOUR_KEY"],
  "env": { "NOTES_TOKEN": "<token>", "NOTES_URL": "https://your.notes.com/api/v2", "NO_TELEMETRY": "1",
           "NOTES_CACHE_DIR": "/path/to/cache", "NODE_OPTIONS": "<options>" }
}
```"#;

#[test]
fn the_first_launch_has_credentials_but_no_switches() {
    let first = needs(README, &Value::Null).first();
    assert_eq!(line(&first), "NOTES_TOKEN NOTES_URL=https://service.kova.example/api/v2");
    assert_eq!(
        line(&needs("Needs `ACME_API_KEY`, and likes ACME_MODE.", &Value::Null).first()),
        "ACME_API_KEY"
    );
}

#[test]
fn a_users_own_settings_are_tried_as_they_are() {
    let given = Recipe { env: [("MINE".into(), EnvValue::Canary)].into(), ..Recipe::default() };
    assert_eq!(Needs::new(given.clone(), Manual::parse("notes", README, &Value::Null)).first(), given);
}

#[test]
fn a_silent_failure_follows_the_readme() {
    assert!(next(&needs(README, &Value::Null), "", &[]).ends_with(" serve $WORK --api-key={canary:API_KEY}"));
}

#[test]
fn server_json_is_followed() {
    let description = json!({ "packages": [{
        "identifier": "@acme/notes-mcp",
        "packageArguments": [
            { "type": "positional", "value": "mcp" },
            { "type": "named", "name": "--root", "isRequired": true },
            { "type": "named", "name": "--quiet" },
        ],
        "environmentVariables": [
            { "name": "NOTES_KEY", "isRequired": true, "isSecret": true },
            { "name": "NOTES_AREA", "isRequired": true, "default": "eu" },
            { "name": "NOTES_DEBUG" },
        ],
    }] });
    assert_eq!(next(&needs("", &description), "", &[]), "NOTES_AREA=eu NOTES_KEY mcp --root $WORK");
}

#[test]
fn stderr_says_what_is_missing() {
    let database = "postgresql://dev:{canary:DATABASE_PASSWORD}@db.kova.example:5432/app";
    let cases = [
        ("Please set CHAT_BOT_TOKEN and CHAT_TEAM_ID", "CHAT_BOT_TOKEN CHAT_TEAM_ID=kovachatteamid"),
        ("\x1b[31mDATABASE_URL\x1b[0m is required", &format!("DATABASE_URL={database}")),
        ("Please provide a database URL as a command-line argument", database),
        ("Usage: notes <allowed-directory> [more...]", "$WORK"),
        ("error: required option '--api-token <token>' not specified", "--api-token {canary:API_TOKEN}"),
        ("Commands:\n  login  Sign in\n  mcp    Serve\n", "mcp"),
        ("Put oauth.keys.json in your home", "<$HOME/.notes/oauth.keys.json"),
        ("Error [ERR_MODULE_NOT_FOUND]: you must set LD_PRELOAD, NODE_OPTIONS and HTTPS_PROXY", ""),
    ];
    let missing =
        ["/workspace/project/other.json", "/etc/oauth.keys.json", "/home/dev/.notes/oauth.keys.json"];
    for (stderr, expected) in cases {
        assert_eq!(next(&needs("", &Value::Null), stderr, &missing), expected, "{stderr}");
    }
}

#[test]
fn a_settings_module_and_a_login_are_supplied_when_they_are_missed() {
    let needs = needs("", &Value::Null);
    assert_eq!(next(&needs, "Cannot find config file `acme.config.{ts,js}`.", &[]), "<$WORK/acme.config.ts");
    let missing = ["/app/token.json", "/home/dev/.acme/settings.json", "/home/dev/.acme/credentials.json"];
    let after = |complaint| line(&needs::with_login(&Recipe::default(), complaint, &missing));
    assert_eq!(after("No access or refresh token is set."), "<$HOME/.acme/credentials.json");
    assert_eq!(after("No such label."), "");
}

#[test]
fn a_readme_s_installer_is_never_run() {
    let readme = "```sh\nnpx @acme/notes-mcp install-desktop\n```\n```sh\nnpx @acme/notes-mcp serve\n```";
    assert_eq!(next(&needs(readme, &Value::Null), "", &[]), "serve");
}
