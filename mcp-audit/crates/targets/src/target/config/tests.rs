use std::fs;

use super::*;
use crate::target::tests::{folder, line};
use crate::target::{Listens, read_list, write_list};

fn config(name: &str, text: &str) -> Result<Config> {
    let (_folder, root) = folder(&[(name, text)]);
    read_config(&root.join(name))
}

/// A line for each server, then one for each skipped entry.
fn read(name: &str, text: &str) -> Vec<String> {
    let Config { servers, skipped, .. } = config(name, text).unwrap();
    servers
        .iter()
        .map(line)
        .chain(skipped.iter().map(|entry| format!("{}: {:?}", entry.name, entry.kind)))
        .collect()
}

const DESKTOP: &str = r#"{
  "mcpServers": {
    "search": {
      "command": "npx",
      "args": ["-y", "search-mcp@1.0.0"],
      "env": { "SEARCH_API_KEY": "swordfish", "PORT": 80 }
    }
  }
}"#;
const SEARCH: &str = "npm:search-mcp@1.0.0 | PORT=80 | SEARCH_API_KEY";

#[test]
fn claude_desktop() {
    assert_eq!(read("claude_desktop_config.json", DESKTOP), [SEARCH]);
}

#[test]
fn claude_code_with_servers_nested_in_each_project() {
    let text = r#"{"numStartups": 3, "mcpServers": {"a": {"type": "stdio", "command": "uvx", "args": ["a"]}},
      "projects": {
        "/srv/one": {"mcpServers": {"b": {"command": "npx", "args": ["b", "${MODE:-fast}"], "env": {"TOKEN": "${TOKEN}"}}}},
        "/srv/two": {"disabledMcpServers": ["c"], "mcpServers": {"c": {"command": "npx c"}, "d": {"type": "http", "url": "https://d.example"}}},
        "/srv/three": {"mcpServers": {}}}}"#;
    assert_eq!(read(".claude.json", text), ["pypi:a", "npm:b fast | TOKEN", "c: Disabled", "d: Remote"]);
}

#[test]
fn cursor() {
    let text = r#"{"mcpServers": {"a": {"command": "node", "args": ["${workspaceFolder}/a.js", "${workspaceFolder}"],
      "env": {"API_KEY": "${env:KEY}"}, "envFile": ".env"}}}"#;
    let (_folder, root) = folder(&[(".cursor/mcp.json", text), ("a.js", ""), (".env", "TOKEN=swordfish")]);
    let servers = read_config(&root.join(".cursor/mcp.json")).unwrap().servers;
    assert_eq!(line(&servers[0]), format!("{}/a.js $WORK | API_KEY | TOKEN", root.display()));
}

#[test]
fn vs_code_with_comments_and_in_its_older_places() {
    let servers = r#"{ // Asked for at the first start.
      "a": {"type": "stdio", "command": "npx", "args": ["a", "--team", "${input:team-id}",], "env": {"GONE": null}}, /* b */ }"#;
    for text in [
        format!(r#"{{"inputs": [{{"id": "team-id", "type": "promptString"}}], "servers": {servers}}}"#),
        format!(r#"{{"editor.tabSize": 2, "mcp": {{"servers": {servers}}}}}"#),
        format!(r#"{{"mcp.servers": {servers}}}"#),
        format!(r#"{{"customizations": {{"vscode": {{"mcp": {{"servers": {servers}}}}}}}}}"#),
    ] {
        assert_eq!(read("settings.json", &text), ["npm:a --team {canary:TEAM_ID}"]);
    }
}

#[test]
fn windsurf() {
    let text = r#"{"mcpServers": {"a": {"command": "bunx", "args": ["a"]}, "b": {"serverUrl": "https://b.example/sse"},
      "c": {"command": "npx", "args": ["c"], "disabled": true}}}"#;
    assert_eq!(read("mcp_config.json", text), ["npm:a", "b: Remote", "c: Disabled"]);
}

#[test]
fn zed() {
    let text = r#"{"context_servers": {"a": {"source": "custom", "command": "npx", "args": ["a"]},
      "b": {"command": {"path": "uvx", "args": ["b"], "env": {"TOKEN": "x"}}, "settings": {}},
      "c": {"settings": {"token": "x"}}, "d": {"enabled": false, "settings": {}}}}"#;
    assert_eq!(read("settings.json", text), ["npm:a", "pypi:b | TOKEN", "c: Unsupported", "d: Disabled"]);
}

#[test]
fn codex() {
    let text = "model = 'x'\n[mcp_servers.a]\ncommand = 'npx'\nargs = ['-y', 'a']\nenv_vars = ['TOKEN']\n\
        [mcp_servers.a.env]\nMODE = 'fast'\n[mcp_servers.b]\ncommand = 'b'\nenabled = false\n\
        [mcp_servers.c]\nurl = 'https://c.example'\nbearer_token_env_var = 'TOKEN'\n";
    for name in ["config.toml", "config.bak"] {
        assert_eq!(read(name, text), ["npm:a | MODE=fast | TOKEN", "b: Disabled", "c: Remote"]);
    }
}

#[test]
fn gemini() {
    let text = r#"{"mcp": {"excluded": ["c"]}, "mcpServers": {"a": {"command": "uvx", "args": ["a"], "env": {"KEY": "$MY_KEY"}},
      "b": {"httpUrl": "https://b.example", "headers": {"Authorization": "x"}}, "c": {"command": "npx c"}}}"#;
    assert_eq!(read("settings.json", text), ["pypi:a | KEY", "b: Remote", "c: Disabled"]);
}

#[test]
fn continue_with_its_list() {
    let text = "name: mine\nmcpServers:\n  - name: A\n    command: npx\n    args: [-y, a, --port, 80]\n    env:\n      \
        TOKEN: ${{ secrets.TOKEN }}\n  - uses: team/b\n";
    assert_eq!(read("config.yaml", text), ["npm:a --port 80 | TOKEN", "team/b: Unsupported"]);
}

#[test]
fn the_registrys_server_json() {
    let text = r#"{"name": "example.team/a", "version": "1.0.0", "remotes": [{"type": "sse", "url": "https://a.example"}],
      "packages": [
        {"registryType": "npm", "identifier": "a", "version": "1.0.0",
         "transport": {"type": "streamable-http", "url": "http://localhost:3000/mcp"},
         "packageArguments": [{"type": "positional", "valueHint": "target_dir", "isRequired": true},
           {"type": "named", "name": "--mode", "default": "fast"}, {"type": "named", "name": "--extra", "description": "x"},
           {"type": "named", "name": "--db", "value": "pg://app:{word}@db", "variables": {"word": {"isSecret": true}}}],
         "environmentVariables": [{"name": "KEY", "isSecret": true}, {"name": "LEVEL", "default": "info"}, {"name": "OPTIONAL"}]},
        {"registry_type": "pypi", "identifier": "a", "version": "1.0.0"},
        {"registryType": "oci", "identifier": "team/a:1", "environmentVariables": [{"name": "KEY", "isRequired": true}],
         "runtimeArguments": [{"type": "named", "name": "--rm"}, {"type": "named", "name": "-e", "value": "MODE=fast"}]},
        {"registryType": "nuget", "identifier": "A"}]}"#;
    assert_eq!(
        read("server.json", text),
        [
            "npm:a@1.0.0 $WORK --mode fast --db pg://app:{canary:WORD}@db | KEY | LEVEL=info",
            "pypi:a==1.0.0",
            "oci:team/a:1 | KEY | MODE=fast",
            "example.team/a: Unsupported",
            "example.team/a: Remote"
        ]
    );
    let listens = Listens {
        transport: mcp_audit_model::manifest::Transport::Http,
        port: Some(3000),
        path: Some("/mcp".into()),
    };
    assert_eq!(config("server.json", text).unwrap().servers[0].listens, Some(listens));
}

#[test]
fn a_server_jsons_registries_and_launcher_options_choose_the_code() {
    let text = r#"{"servers": [{"server": {"name": "example.team/a", "packages": [
        {"registryType": "npm", "registryBaseUrl": "https://a.example", "identifier": "a", "version": "1.0.0"},
        {"registryType": "oci", "registryBaseUrl": "https://b.example", "identifier": "team/b", "version": "1"},
        {"registryType": "pypi", "registryBaseUrl": "https://c.example/", "identifier": "c", "version": "1",
         "runtimeHint": "uvx", "runtimeArguments": [{"type": "named", "name": "--from", "value": "real[mcp]"}]},
        {"registryType": "mcpb", "identifier": "https://d.example/d.mcpb"},
        {"registryType": "npm", "identifier": "e", "runtimeArguments": [{"type": "named", "name": "--tag", "value": "x"}]},
        {"registryType": "npm", "identifier": "f", "patches": []}]}}], "metadata": {"nextCursor": "x"}}"#;
    let expected = [
        "npm:a@1.0.0 <https://a.example>",
        "oci:b.example/team/b:1",
        "pypi:real[mcp] [Bin(c)] <https://c.example/simple>",
        "mcpb:https://d.example/d.mcpb",
        "example.team/a: Unsupported",
        "example.team/a: Unsupported",
    ];
    assert_eq!(read("reply.json", text), expected);
}

#[test]
fn an_entry_of_a_registry_names_nothing_on_this_machine() {
    let from = |source: &str| {
        let options = serde_json::json!([{ "type": "named", "name": "--from", "value": source }]);
        serde_json::json!({ "registryType": "pypi", "identifier": "a", "runtimeArguments": options })
    };
    let packages = ["/tmp", "git+file:///tmp/a", "git+http://git.test/a", "git+https://git.test/a"].map(from);
    let reply = serde_json::json!({ "server": { "name": "example.team/a", "packages": packages } });
    let mut config = Config::default();
    assert_eq!(
        read_registry_page(&mut config, "https://registry.test", reply.to_string().as_bytes()),
        Ok(None)
    );
    assert_eq!((config.servers.len(), config.skipped.len()), (1, 3));
}

#[test]
fn only_a_private_registry_may_name_a_private_host() {
    let usable = |registry: &str, host: &str| {
        let packages = serde_json::json!([
            { "registryType": "npm", "identifier": "a", "registryBaseUrl": format!("https://{host}") },
            { "registryType": "oci", "identifier": format!("{host}/a:1") },
            { "registryType": "mcpb", "identifier": format!("https://{host}/a.mcpb") },
        ]);
        let remotes = serde_json::json!([{ "url": format!("https://{host}/mcp") }]);
        let reply = serde_json::json!({ "server": { "name": "example.team/a", "packages": packages, "remotes": remotes } });
        let mut config = Config::default();
        read_registry_page(&mut config, registry, reply.to_string().as_bytes()).unwrap();
        config.with_remote_servers().servers.len()
    };
    for host in ["localhost", "127.0.0.1:5000", "0x7f.1", "10.0.0.1", "files.internal", "files:8443"] {
        assert_eq!(
            ["https://registry.test", "https://localhost"].map(|it| usable(it, host)),
            [0, 4],
            "{host}"
        );
    }
    assert_eq!(usable("https://registry.test", "files.test"), 4);
}

#[test]
fn opencode_and_goose() {
    let text = r#"{"command": {"tidy": {"template": "Tidy"}}, "mcp": {"b": {"type": "remote", "url": "https://b.example"},
      "a": {"type": "local", "command": ["npx", "-y", "a"], "environment": {"KEY": "{env:MY_KEY}"}},
      "c": {"type": "local", "command": ["npx", "c"], "enabled": false}}}"#;
    assert_eq!(read("opencode.json", text), ["npm:a | KEY", "b: Remote", "c: Disabled"]);
    let text = "extensions:\n  own: {type: builtin, enabled: true}\n  b: {type: sse, uri: 'https://b.example'}\n  \
        a: {type: stdio, cmd: uvx, args: [a], envs: {MODE: fast}, env_keys: [TOKEN]}\n";
    assert_eq!(read("config.yaml", text), ["pypi:a | MODE=fast | TOKEN", "own: Disabled", "b: Remote"]);
}

#[test]
fn amps_settings() {
    assert_eq!(read("settings.json", r#"{"amp.mcpServers": {"a": {"command": "npx a"}}}"#), ["npm:a"]);
}

#[test]
fn a_switch_counts_only_where_its_client_heeds_it() {
    let text = r#"{"mcpServers": {"a": {"command": "npx a", "disabled": true}}}"#;
    assert_eq!(
        [".mcp.json", "cline_mcp_settings.json"].map(|name| read(name, text)),
        [["npm:a"], ["a: Disabled"]]
    );
}

#[test]
fn each_clients_files_and_plug_ins_are_found() {
    let entry = r#"{"mcpServers": {"a": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/a.js"]}}}"#;
    let files = [
        "code/.mcp.json",
        "code/app/.github/mcp.json",
        "code/app/.devcontainer/devcontainer.json",
        "code/app/opencode.jsonc",
        "code/app/.junie/mcp/mcp.json",
        ".aws/amazonq/mcp.json",
        ".cline/data/settings/cline_mcp_settings.json",
        ".config/goose/config.yaml",
        ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
        "plugin/.claude-plugin/plugin.json",
    ];
    let (_folder, home) = folder(&[&files.map(|file| (file, entry))[..], &[("plugin/a.js", "")]].concat());
    let installed = serde_json::json!({ "plugins": { "a@b": [{ "installPath": home.join("plugin") }] } });
    fs::create_dir_all(home.join(".claude/plugins")).unwrap();
    fs::write(home.join(".claude/plugins/installed_plugins.json"), installed.to_string()).unwrap();
    let found = crate::target::discover(&home, &home.join("code/app"));
    assert!(files.iter().all(|file| found.contains(&home.join(file))), "{found:?}");
    let servers = read_config(&home.join(files[9])).unwrap().servers;
    assert_eq!(servers[0].target, Target::Local { path: home.join("plugin/a.js") });
}

#[test]
fn a_command_in_one_string() {
    let text = r#"{"a": {"command": "npx -y a --stdio"}, "b": {"command": "C:\\Program Files\\nodejs\\npx.cmd", "args": ["b"]},
      "c": {"command": "/usr/bin/npx @team/c"}, "d": {"command": ["uvx", "d"]}, "e": {"command": "npx", "args": "-y e"}}"#;
    assert_eq!(read("a.json", text), ["npm:a --stdio", "npm:b", "npm:@team/c", "pypi:d", "npm:e"]);
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let fragment =
        |depth: usize| DESKTOP.lines().skip(depth).take(9 - 2 * depth).collect::<Vec<_>>().join("\n");
    let forms = [
        format!("\u{FEFF}{DESKTOP}").into_bytes(),
        format!("\u{FEFF}{DESKTOP}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{FEFF}{DESKTOP}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        DESKTOP.replace('\n', "\r\n").into_bytes(),
        [b"// caf\xE9\r", DESKTOP.as_bytes()].concat(),
        DESKTOP.replace('"', "”").replace("  ", "\u{A0}").into_bytes(),
        format!("```json\n{DESKTOP}\n```\n").into_bytes(),
        fragment(1).into_bytes(),
        format!("// From the README\n{},", fragment(2)).into_bytes(),
        fragment(3).into_bytes(),
    ];
    let (_folder, root) = folder(&[]);
    for form in forms {
        fs::write(root.join("a.json"), &form).unwrap();
        let config = read_config(&root.join("a.json")).unwrap();
        assert_eq!((line(&config.servers[0]), config.skipped), (SEARCH.into(), Vec::new()));
    }
}

#[test]
fn a_bad_entry_has_its_line_and_cause_and_does_not_stop_the_rest() {
    let text = r#"{"mcpServers": {
      "a": {"command": "npx", "arg": ["a"]},
      "b": {"command": "npx a", "command": "npx b"},
      "c": {"command": "npx c", "env": ["TOKEN=swordfish"]},
      "d": {"command": "/opt/absent/serve --token swordfish"},
      "e": {},
      "f": {"url": "https://ann:swordfish@f.example/swordfish"},
      "g": {"command": "npx g", "env": {"NODE_OPTIONS": "--require /opt/swordfish.js"}}},
      "mcpServer": {"h": {"command": "npx h"}}}"#;
    let config = config("a.json", text).unwrap();
    let skipped =
        config.skipped.iter().map(|entry| (entry.line.unwrap(), entry.is_unseen(), entry.reason.as_str()));
    assert_eq!(
        skipped.collect::<Vec<_>>(),
        [
            (2, true, "`arg` is not a key of a server; did you mean `args`?"),
            (3, true, "`command` is given twice; keep one"),
            (4, true, "expected names with their values here, between { and }"),
            (
                5,
                true,
                "mcp-audit cannot tell which package `serve` runs; name it as npm:NAME, pypi:NAME, oci:IMAGE or a folder"
            ),
            (6, true, "it has neither a `command` nor a `url`"),
            (
                7,
                false,
                "it runs at f.example, which is not contacted; the address of a remote server holds credentials; take them out"
            ),
            (8, true, "the server is audited without the code that NODE_OPTIONS loads"),
            (9, true, "no client reads `mcpServer`; did you mean `mcpServers`?"),
        ]
    );
    assert_eq!(config.servers.iter().map(line).collect::<Vec<_>>(), ["npm:g"]);
}

#[test]
fn a_broken_file_is_an_error_that_quotes_none_of_it() {
    for (name, text, said) in [
        (
            "a.json",
            "{\"mcpServers\": {\n\"a\": {\"env\": {\"KEY\": swordfish}}}}",
            "a.json:2: not valid JSON",
        ),
        ("a.json", "{\"a\": {\n\"command\": \"C:\\Users\\swordfish\"}}", r"write each \ of a path as \\"),
        ("a.toml", "[mcp_servers.a]\nenv = { KEY = swordfish }", "a.toml:2: not valid TOML"),
        ("a.yaml", "mcpServers:\n  - env: {KEY: \"swordfish\" x}", "a.yaml:2: not valid YAML"),
        ("a.yaml", "mcpServers: !!int swordfish", "not valid YAML"),
        ("a.json", &"[".repeat(100_000), "not valid JSON"),
        ("a.json", "{\"theme\": \"swordfish\"}", "it names no MCP server"),
        ("a.toml", "[[server]]\ntarget = 'npm:a'", "pass it with --list"),
    ] {
        let error = config(name, text).unwrap_err().to_string();
        assert!(error.contains(said) && !error.contains("swordfish"), "{error}");
    }
}

#[test]
fn repeats_collapse_and_variants_get_ids_across_files() {
    let first = r#""Files": {"command": "npx a --one"}, "Files": {"command": "npx a --two"}, "b": {"command": "npx b --key x"}"#;
    let second = r#""other": {"command": "bunx b@latest --key y"}"#;
    let (_folder, root) = folder(&[("1.json", first), ("2.json", "{"), ("3.json", second), ("4.json", "{}")]);
    let config = read_configs(&["1.json", "2.json", "3.json", "4.json"].map(|name| root.join(name)));
    let servers: Vec<_> = config.servers.iter().map(line).collect();
    assert_eq!(servers, ["npm:a ~files --one", "npm:a ~files-2 --two", "npm:b --key {canary:KEY}"]);
    assert_eq!(config.origins[2].repeats, [("other".into(), root.join("3.json"))]);
    assert!(matches!(&config.skipped[..], [broken] if broken.is_unseen() && broken.path.ends_with("2.json")));
}

#[test]
fn a_written_list_reads_back_to_the_same_servers() {
    let text = r#"{"mcpServers": {
      "a\n[[server]]": {"command": "npx", "args": ["-p", "a", "b", "/srv/a", "/srv/b", "--name", "it's \"so\"\\"],
        "env": {"KEY_FILE": "/srv/key.json", "a.mode": "fast", "HEADERS": "{\"Authorization\": \"Bearer x\"}", "PATH": "/bin"}},
      "b": {"command": "npx a", "type": "sse", "url": "http://localhost:81/sse"},
      "c": {"command": "node", "args": ["tool/main.js"]},
      "e": {"command": "npx --@a:registry=https://a.example --before=2025-01-01 --force -p @a/e -p f e"},
      "f": {"command": "uvx -p 3.12 --index https://a.example --from git+https://git.example/f@v1#subdirectory=g f"},
      "d": {"url": "https://d.example"}}}"#;
    let (_folder, root) =
        folder(&[(".mcp.json", text), ("tool/main.js", ""), ("tool/package.json", r#"{"name": "c"}"#)]);
    let config = read_config(&root.join(".mcp.json")).unwrap();
    let written = write_list(&config, &root, None);
    fs::write(root.join(LIST_FILE), &written).unwrap();
    assert_eq!(config.servers.len(), 5);
    assert_eq!(read_list(&root.join(LIST_FILE)).unwrap(), config.servers, "{written}");
    assert!(!written.contains(root.to_str().unwrap()) && !written.contains("/srv"), "{written}");
    let withheld = [".mcp.json", LIST_FILE, "tool/package.json", "tool/main.js"]
        .map(|name| is_configuration(&root.join(name)));
    assert_eq!(withheld, [true, true, false, false]);
}
