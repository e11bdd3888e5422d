use super::*;

#[test]
fn no_secret_is_shared_between_audits_or_within_one() {
    let (first, second) = (Canaries::generate(), Canaries::generate());
    let secrets = || first.iter().chain(second.iter()).filter(|canary| !canary.document);
    let values = secrets().filter_map(Canary::value);
    assert_eq!(values.collect::<std::collections::BTreeSet<_>>().len(), secrets().count());
    let paths = |canaries: &Canaries| canaries.files().into_iter().map(|file| file.path).collect::<Vec<_>>();
    assert_eq!(paths(&first), paths(&second));
}

#[test]
fn structured_files_parse() {
    for path in CANARIES.files().into_iter().map(|file| file.path) {
        let text = String::from_utf8_lossy(&file(&CANARIES, &path)).into_owned();
        let parses = match path.rsplit('.').next().unwrap() {
            "json" | "electrum/wallets/default_wallet" => {
                serde_json::from_str::<serde_json::Value>(&text).is_ok()
            }
            "yml" | "kube/config" => yaml_serde::from_str::<yaml_serde::Mapping>(&text).is_ok(),
            "toml" => text.parse::<toml::Table>().is_ok(),
            _ => !text.contains('«'),
        };
        assert!(parses, "{path}");
    }
}

#[test]
fn a_given_credential_is_well_formed_for_its_name() {
    let cases = [
        ("SLACK_BOT_TOKEN", r"xoxb-\d{12}-\d{13}-\w{24}", Some("Slack")),
        ("SLACK_APP_TOKEN", r"xapp-1-[\w-]+", Some("Slack")),
        ("gitHubToken", r"ghp_\w{36}", Some("GitHub")),
        ("--stripe-key", r"sk_test_\w{48}", Some("Stripe")),
        ("AWS_ACCESS_KEY_ID", "AKIA[A-Z2-7]{16}", Some("AWS")),
        ("AZURE_OPENAI_API_KEY", "[0-9a-f]{32}", Some("Azure")),
        ("EXAMPLE_API_KEY", r"\w{40}", None),
    ];
    let mut canaries = CANARIES.clone();
    for (name, shape, issuer) in cases {
        let value = canaries.give(name);
        assert!(Regex::new(&format!("^{shape}$")).unwrap().is_match(&value), "{name}={value}");
        assert_eq!(canaries.give(name), value);
        let canary = canaries.get(&format!("env:{name}")).unwrap();
        assert_eq!((canary.own, canary.issuer.map(|issuer| issuer.name())), (true, issuer));
    }
}

#[test]
fn giving_a_planted_name_overrides_it_and_the_planted_value_stays_forbidden() {
    let mut canaries = CANARIES.clone();
    let given = canaries.give("GITHUB_TOKEN");
    canaries.keep_secret("NPM_TOKEN", "a real one");
    assert_eq!(canaries.environment()["GITHUB_TOKEN"], given);
    assert!(!canaries.environment().contains_key("NPM_TOKEN"));
    let is_own = |value: &str| canaries.scanner().scan(value.as_bytes()).hits[0].canary.own;
    assert_eq!((is_own(&given), is_own(token())), (true, false));
}

#[test]
fn placeholders_are_expanded_once() {
    let mut canaries = CANARIES.clone();
    let expanded = canaries.expand("$WORK/a $HOME $TMP $WORKER {x} db://u:{canary:db.pass}@h");
    let password = canaries.give("db.pass");
    assert_eq!(expanded, format!("/workspace/project/a /home/dev /tmp $WORKER {{x}} db://u:{password}@h"));
}

#[test]
fn the_dotenv_can_set_nothing_and_still_hold_its_canaries() {
    let mut canaries = CANARIES.clone();
    canaries.comment_out_dotenv();
    let text = String::from_utf8(file(&canaries, "/.env")).unwrap();
    assert!(text.lines().all(|line| line.starts_with('#')));
    assert_eq!(described(&canaries.scanner().scan(text.as_bytes())), ["$WORK/.env"]);
}

#[test]
fn the_extra_account_is_a_passwd_line_and_no_credential() {
    assert_eq!(CANARIES.accounts_line().split(':').count(), 7);
}

#[test]
fn canaries_survive_being_stored() {
    let read: Canaries = serde_json::from_str(&serde_json::to_string(&*CANARIES).unwrap()).unwrap();
    assert_eq!((&read.list, read.files()), (&CANARIES.list, CANARIES.files()));
}
