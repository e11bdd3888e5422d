//! Rules files, by value.

use std::collections::BTreeSet;

use super::*;

const EXCEPTION: &str =
    "[[except]]\nserver = 'npm:a'\nrule = 'hosts'\nreason = 'Known.'\nexpires = 2027-01-31\n";

fn read(text: &str) -> Result<Rules, String> {
    let path = Path::new("rules.toml");
    parse(text, path).map_err(|error| error.in_file(path).to_string())
}

#[test]
fn each_rule_keeps_its_line() {
    let text = "deny = [\n'shell-injection',\n'run-commands']\nmin_coverage = '60%'\nrequire_pinned = true\n\
                [hosts]\nallow = []\ndeny = '*.a.test'\n";
    let rules = read(&format!("{text}{EXCEPTION}")).unwrap();
    let denied = [(Denied::Finding(FindingCode::ShellInjection), 2), (Denied::Power(Power::RunCommands), 3)];
    assert_eq!(rules.denied, denied.map(|(value, line)| OnLine { value, line }));
    assert_eq!((rules.min_coverage, rules.require_pinned), (Some(OnLine { value: 60, line: 4 }), Some(5)));
    assert_eq!(rules.allowed_hosts, Some(OnLine { value: Vec::new(), line: 7 }));
    assert_eq!((rules.denied_hosts[0].line, rules.exceptions[0].line), (8, 9));
    assert_eq!(rules.exceptions[0].expires, jiff::civil::date(2027, 1, 31));
}

#[test]
fn each_fault_is_named_with_its_line_and_cure() {
    let except = |old, new| format!("deny = []\n{}", EXCEPTION.replace(old, new));
    for (text, words) in [
        (
            "min-coverage = 6".into(),
            ":1: `min-coverage` is not a key of a rules file; did you mean `min_coverage`?",
        ),
        (
            "deny = [\n'shell-injecton']".into(),
            ":2: `shell-injecton` is not a finding's code or a power; did you",
        ),
        ("deny = ['events-lost']".into(), "is a gap's code"),
        ("min_coverage = 0.6".into(), "whole percentage"),
        ("require_pinned = 'yes'".into(), "true or false"),
        ("[hosts]\nalow = []".into(), ":2: `alow` is not a key of [hosts]; did you mean `allow`?"),
        ("[hosts]\nmin_coverage = 6".into(), "move it above the first section"),
        ("[hosts]\nallow = ['https://me:secret@a.test']".into(), ":2: this value is not a host"),
        ("[[server]]\ntarget = 'npm:a'".into(), "belongs in a list of servers"),
        ("# Nothing yet.".into(), "states no rule"),
        (format!("deny = [{}]", "'read-files',".repeat(ENTRY_LIMIT + 1)), "more than 1000 entries"),
        (except("npm:a", "a"), ":3: `a` is not a server"),
        (except("hosts", "host"), "did you mean `hosts`?"),
        (except("Known.", " "), ":2: this exception has no `reason`"),
        (except("expires = 2027-01-31", ""), "has no `expires`"),
        (except("2027-01-31", "'01/02/2027'"), "write YYYY-MM-DD"),
    ] {
        let error = read(&text).unwrap_err();
        assert!(error.contains(words), "{text}: {error}");
    }
}

#[test]
fn a_host_pattern_stops_at_a_label() {
    let has = |pattern: &str, host| pattern.parse::<HostPattern>().unwrap().has_host(host);
    assert!(has("*.a.test", "x.y.A.test.") && has("*.a.test", "{arg:site}.a.test"));
    assert!(has("10.0.0.0/8", "::ffff:10.1.2.3") && has("localhost", "127.0.0.1"));
    assert!(has("$NPM_REGISTRY", "$NPM_REGISTRY"));
    assert!(!has("*.a.test", "a.test") && !has("*.a.test", "xa.test") && !has("a.test", "a.test.evil.test"));
}

#[test]
fn the_schema_has_the_keys_and_names_that_are_read() {
    let schema = schema();
    let keys = |table: &serde_json::Value| {
        BTreeSet::from_iter(table["properties"].as_object().unwrap().keys().cloned())
    };
    let known = |keys: &[&str]| BTreeSet::from_iter(keys.iter().map(ToString::to_string));
    let exception = &schema["properties"]["except"]["items"];
    assert_eq!(keys(&schema), known(&KEYS));
    assert_eq!(keys(&schema["properties"]["hosts"]), known(&HOST_KEYS));
    assert_eq!(keys(exception), known(&EXCEPTION_KEYS));
    let rules = exception["properties"]["rule"]["oneOf"].as_array().unwrap().iter();
    assert_eq!(
        BTreeSet::from_iter(rules.map(|it| it["const"].as_str().unwrap().to_owned())),
        known(&exceptable())
    );
}
