use super::*;
use crate::target::read_config;

const FILES: [(&str, &str); 5] = [
    (
        "mcp.json",
        "\u{FEFF}{\r\n  // é\r\n  \"servers\": {\r\n    \"a\": { \"args\": [\r\n\t\t\"-y\", // why\r\n\t\t\"a\",\r\n], \"command\": \"npx\" },\r\n\
         \"b\": {\"command\": \"uvx b\"}, \"c\": {\"command\": \"uvx c\", \"args\": [ ]},\r\n\
         \"d\": {\"command\": {\"path\": \"npx\", \"args\": [\"d\"]}}}}",
    ),
    (
        "opencode.json",
        r#"{"mcp": {"a": {"type": "local", "command": ["npx", "a"], "environment": {"A": "b"}}}}"#,
    ),
    (
        "config.toml",
        "[mcp_servers]\nc = { command = 'uvx c' }\n[mcp_servers.a]\ncommand = 'npx' # é\nargs = [\n  \"a\"\n]\n\
         [mcp_servers.b]\ncommand = \"uvx b\" # why\n",
    ),
    (
        "config.yaml",
        "# é\nmcpServers:\n  - name: a\n    command: 'npx'  # why\n    args:\n      - -y\n      - \"a\"\n  \
         - command: uvx b # why\n    name: b\n  - {name: c, command: uvx c}\n  - name: d\n    command: npx\n    args: [d]\n",
    ),
    (
        "goose.yaml",
        "extensions:\r\n  a:\r\n    args:\r\n    - a\r\n    cmd: uvx\r\n  b:\r\n    cmd: uvx b\r\n    args: []\r\n",
    ),
];

fn change(path: &Path, change: impl Fn() -> Change) -> String {
    let file = ClientFile::read(path).unwrap();
    let text = file.changed(&Vec::from_iter(file.entries.iter().map(|_| Some(change())))).unwrap();
    fs::write(path, &text).unwrap();
    text
}

#[test]
fn a_wrapped_file_names_the_same_servers_and_is_undone_to_the_byte() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in FILES {
        let path = folder.path().join(name);
        fs::write(&path, text).unwrap();
        let servers = read_config(&path).unwrap().servers;
        println!(
            "{}",
            change(&path, || Change::Wrap("/my bin/mcp-audit".into(), vec!["--lock".into(), "\"é".into()]))
        );
        println!("{}", change(&path, || Change::Add(vec!["--strict".into()])));
        let entries = ClientFile::read(&path).unwrap().entries;
        assert_eq!(entries.len(), servers.len());
        assert!(entries.iter().all(|it| it.flags.as_ref().unwrap().len() == 2 && it.can_be_undone()));
        assert_eq!(read_config(&path).unwrap().servers, servers);
        assert_eq!(change(&path, || Change::Undo), text);
    }
}

#[test]
fn what_is_written_elsewhere_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.yaml");
    fs::write(&path, "x: &args [a]\nmcpServers:\n  a: {command: npx, args: *args}\n").unwrap();
    assert!(ClientFile::read(&path).unwrap().entries[0].started.is_err());
}
