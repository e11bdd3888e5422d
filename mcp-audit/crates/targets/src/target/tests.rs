//! Targets as they are typed, and what the other tests of this module share.

use std::fs;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;

/// A temporary folder with these files in it.
pub(super) fn folder(files: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for (name, contents) in files {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    (folder, root)
}

/// A spec on one line: target, `~id`, `[entry]`, `<how it is installed>`, arguments, then `| NAME` or `| NAME=VALUE`.
pub(super) fn line(spec: &ServerSpec) -> String {
    let mut words = vec![spec.target.to_string()];
    words.extend(spec.id.iter().map(|id| format!("~{id}")));
    words.extend(spec.entry.iter().map(|entry| format!("[{entry:?}]").replace('"', "")));
    let Install { registry, scopes, indexes, with, extras, python, resolver, .. } = &spec.install;
    let scopes = scopes.iter().map(|(scope, url)| format!("{scope}={url}"));
    let how = registry.iter().chain(indexes).chain(with).chain(extras).chain(python).chain(resolver).cloned();
    words
        .extend(how.chain(scopes).chain(spec.as_of.map(|it| it.to_string())).map(|word| format!("<{word}>")));
    words.extend(spec.args.iter().cloned());
    words.extend(spec.env.iter().map(|(name, value)| match value {
        EnvValue::Canary => format!("| {name}"),
        EnvValue::Plain(value) => format!("| {name}={value}"),
        EnvValue::Secret(_) => format!("| {name}=<secret>"),
    }));
    words.join(" ")
}

pub(super) fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[test]
fn targets_are_read_in_one_spelling() {
    for (typed, meant) in [
        ("npm:@scope/name@1.2.3-rc.1", "npm:@scope/name@1.2.3-rc.1"),
        (" NPM: name@latest ", "npm:name"),
        ("npm:name@>=1 <2", "npm:name@>=1 <2"),
        ("@scope/name", "npm:@scope/name"),
        ("pypi:Some_Name.x[CLI, b] >= 1, <2", "pypi:some-name-x[cli,b]>=1,<2"),
        ("pypi:name@1.0", "pypi:name==1.0"),
        ("name==1.0", "pypi:name==1.0"),
        ("oci:images.example:5000/team/name:v1", "oci:images.example:5000/team/name:v1"),
        ("npm:name@1.0.0 --stdio $WORK", "npm:name@1.0.0 --stdio $WORK"),
        ("npm:name@next .", "npm:name@next $WORK"),
        ("npm:name@1.0.0 serve", "npm:name@1.0.0 serve"),
        ("$ npx -y name --port 80", "npm:name --port 80"),
    ] {
        assert_eq!(line(&from_words(typed).unwrap()), meant);
    }
}

#[test]
fn nothing_that_an_installer_would_take_for_a_flag_path_or_address_passes() {
    let refused = "npm: npm:--global npm:-g npm:../x npm:user/repo npm:x.tgz npm:x@ npm:x@../y npm:x@. npm:x@file:y \
        npm:x@y.tgz npm:x@npm:y npm:x@--tag npm:x@user/repo npm:x@~/y npm:git+ssh://h.test/x npm:x==1 npm:@scope \
        pypi:-e pypi:./x pypi:x.whl pypi:x@git+https://h.test/x pypi:x@./y pypi:x;python_version<4 pypi:x=1 \
        oci:--privileged oci:Name oci:a/../b";
    for text in refused.split_whitespace() {
        assert!(text.parse::<Target>().is_err(), "{text}");
    }
}

#[test]
fn a_near_miss_is_told_what_to_type() {
    for (typed, cure) in [
        ("some-server", "`npm:some-server` or `pypi:some-server`"),
        ("some-server@1.2", "`npm:some-server@1.2` or `pypi:some-server==1.2`"),
        ("pip:some-server", "write `pypi:some-server`"),
        ("docker://team/server", "write `oci:team/server`"),
        ("images.example/team/server:1", "write `oci:images.example/team/server:1`"),
        ("./absent", "there is no file or folder at `./absent`"),
        ("https://mcp.example/sse?key=hunter2", "a URL is not a target"),
        ("npm:a npm:b", "word 2 is a second target"),
    ] {
        let error = from_words(typed).unwrap_err().to_string();
        assert!(error.contains(cure) && !error.contains("hunter2"), "{typed}: {error}");
    }
}

#[test]
fn a_date_has_one_form() {
    assert_eq!("2026-03-01".parse::<AsOf>().unwrap().to_string(), "2026-03-01");
    assert_eq!("Release".parse(), Ok(AsOf::Release));
    for text in ["01/02/2026", "26-03-01", "2026-02-30", "2026-03-01T10:00", "today"] {
        assert!(text.parse::<AsOf>().unwrap_err().cause.contains("write YYYY-MM-DD"), "{text}");
    }
}

#[test]
fn a_value_is_a_real_secret_unless_it_cannot_be() {
    let value = |text| parse_env(text).unwrap().1;
    assert_eq!(value("KEY"), EnvValue::Canary);
    assert_eq!(value("KEY=a=b"), EnvValue::Secret("a=b".into()));
    assert_eq!(value("DEBUG=1"), EnvValue::Plain("1".into()));
    assert_eq!(value("DIR=$WORK/a"), EnvValue::Plain("$WORK/a".into()));
    for text in ["KEY: hunter2", "=hunter2", "ghp_hunter2hunter2"] {
        assert!(!parse_env(text).unwrap_err().to_string().contains("hunter2"));
    }
}

#[test]
fn discovery_finds_the_projects_files_and_the_users_once_each() {
    let expected = [
        "project/.mcp.json",
        "project/.continue/mcpServers/a.yaml",
        "project/.vscode/mcp.json",
        ".claude.json",
        ".codeium/windsurf/mcp_config.json",
        ".config/zed/settings.json",
        ".cursor/mcp.json",
        ".codex/config.toml",
        ".gemini/settings.json",
        ".continue/config.yaml",
        ".config/Claude/claude_desktop_config.json",
        ".config/Code/User/mcp.json",
        ".config/Code/User/profiles/work/mcp.json",
    ];
    let (_folder, home) = folder(&expected.map(|name| (name, "")));
    assert_eq!(discover(&home, &home.join("project")), expected.map(|name| home.join(name)));
    assert_eq!(discover(&home, &home).len(), 10);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_words_give_an_error_or_a_target_that_reads_back(
        text in r#"(npm:|pypi:|oci:|npx |uvx |docker run |sh -c |cmd /c )?[-a-c@/:=. '"é$~{}\[\]1]{0,20}"#
    ) {
        if let Ok(spec) = from_words(&text) {
            prop_assert_eq!(spec.target.to_string().parse::<Target>().unwrap(), spec.target);
        }
    }
}
