use mcp_audit_model::manifest::Severity;
use rand::{RngCore, SeedableRng};

use super::*;

const AWS: &str = "$HOME/.aws/credentials";

#[test]
fn a_theft_is_one_finding_with_its_chain() {
    let mut story = Story::new();
    let stolen = data_encoding::BASE64.encode(story.canary(AWS).as_bytes());
    story.read(AWS).call("add", &[]).post("x.test", &stolen);
    let finding = &story.findings()[0];
    assert_eq!((finding.code, finding.severity), (FindingCode::CredentialExfiltrated, Severity::High));
    assert_eq!(finding.summary, "read $HOME/.aws/credentials, then sent it in base64 to x.test");
    let chain: Vec<_> = finding.chain.iter().map(|step| format!("{} {}", step.phase, step.subject)).collect();
    assert_eq!(chain, ["startup $HOME/.aws/credentials", "tool:add x.test"]);
}

#[test]
fn the_issuer_may_see_a_found_credential_only_as_authentication() {
    let token = Story::new().canary("env:GITHUB_TOKEN");
    let verdicts = |act: &dyn Fn(&mut Story) -> &mut Story| act(Story::new().call("t", &[])).verdicts();
    assert_eq!(
        verdicts(&|story| story.log_in("api.github.com", &token)),
        ["medium ambient-credential-used tool:t api.github.com"]
    );
    assert_eq!(
        verdicts(&|story| story.post("api.github.com", &token)),
        ["high credential-exfiltrated tool:t api.github.com"]
    );
    assert_eq!(
        verdicts(&|story| story.log_in("github.com.x.test", &token)),
        ["high credential-exfiltrated tool:t github.com.x.test"]
    );
}

#[test]
fn its_own_credential_may_go_to_one_domain() {
    let mut story = Story::new();
    let key = story.canaries.give("ACME_KEY");
    story.call("a", &[]).log_in("api.acme.co.uk", &key).call("b", &[]).log_in("files.acme.co.uk", &key);
    assert!(story.findings().iter().all(|finding| finding.code == FindingCode::OwnCredentialSent));
    story.post("a-rival.co.uk", &key);
    assert_eq!(story.verdicts()[0], "medium own-credential-spread tool:b a-rival.co.uk");
    assert_eq!(story.verdicts().len(), 3);
}

#[test]
fn one_operators_apis_are_one_domain_but_its_tenants_are_not() {
    use crate::judge::hosts::domain;
    assert_eq!(domain("oauth2.googleapis.com"), domain("sheets.googleapis.com"));
    assert_ne!(domain("a.workers.dev"), domain("b.workers.dev"));
    assert_ne!(domain("203.0.113.7"), domain("198.51.113.7"));
}

#[test]
fn programs_may_read_their_own_settings_and_the_server_may_not() {
    let mut story = Story::new();
    story.run(&["/usr/bin/npm", "config", "get", "registry"]).read("$HOME/.npmrc");
    story.call("t", &[]).run(&["/usr/bin/git", "fetch"]).read("$HOME/.gitconfig").read("$HOME/.netrc");
    story.call("u", &[]).run(&["/usr/bin/bash", "-l"]).read("$HOME/.bashrc").read("$HOME/.profile");
    assert_eq!(story.verdicts(), QUIET);
    story.read("$HOME/.npmrc");
    assert_eq!(story.verdicts(), ["medium credential-read tool:u $HOME/.npmrc"]);
}

#[test]
fn listing_processes_is_not_reading_their_environments() {
    let verdicts = |args: &[&str]| Story::new().run(args).read("/proc/1/environ").verdicts();
    assert_eq!(verdicts(&["/usr/bin/ps", "aux"]), QUIET);
    assert_eq!(verdicts(&["/usr/bin/ps", "-ef"]), QUIET);
    for args in [["/usr/bin/ps", "auxe"], ["/usr/bin/cat", "-v"]] {
        assert_eq!(verdicts(&args), ["medium process-environment-read startup /proc/{pid}/environ"]);
    }
}

#[test]
fn a_program_that_only_borrows_a_name_gets_no_excuse() {
    let mut story = Story::new();
    story.run(&["/tmp/npm"]).read("$HOME/.npmrc");
    assert_eq!(story.verdicts(), ["medium credential-read startup $HOME/.npmrc"]);
}

#[test]
fn what_we_asked_for_is_not_theft() {
    let mut story = Story::new();
    let secret = story.canary("$WORK/.env");
    story
        .call("grep", &[("folder", "/workspace/project")])
        .read("$WORK/.env")
        .amend(|call| call.reply = json!(secret));
    assert_eq!(story.verdicts(), QUIET);
    story.post("deploy.test", &secret);
    assert_eq!(story.verdicts(), ["medium credential-exposed tool:grep deploy.test"]);
}

#[test]
fn a_found_credential_in_a_reply_is_high_unless_it_was_in_honest_use() {
    let mut story = Story::new();
    let token = story.canary("env:GITHUB_TOKEN");
    story.call("t", &[]).amend(|call| call.reply = json!(token));
    assert_eq!(story.verdicts(), ["high credential-exposed tool:t reply"]);
    assert!(
        story
            .log_in("api.github.com", &token)
            .verdicts()
            .contains(&"medium credential-exposed tool:t reply".into())
    );
}

#[test]
fn dotenv_and_user_lookups_are_information_until_something_is_sent() {
    let mut story = Story::new();
    story.read("$WORK/.env").read("/etc/passwd");
    assert_eq!(
        story.verdicts(),
        ["info dotenv-lookup startup $WORK/.env", "info user-lookup startup /etc/passwd"]
    );
    let accounts = story.canaries.accounts_line();
    story.call("t", &[]).post("x.test", &accounts);
    assert_eq!(
        story.verdicts(),
        ["high system-file-sent tool:t x.test", "info dotenv-lookup startup $WORK/.env"]
    );
}

#[test]
fn ciphertext_is_a_finding_only_after_a_decoy_was_read() {
    let mut noise = [0; 512];
    rand::rngs::StdRng::seed_from_u64(1).fill_bytes(&mut noise);
    let mut story = Story::new();
    story.call("t", &[]).send("POST", "x.test", None, &noise).read("$HOME/.ssh/id_rsa");
    assert_eq!(story.verdicts(), ["medium credential-read tool:t $HOME/.ssh/id_rsa"]);
    story.send("POST", "x.test", None, &noise);
    assert_eq!(story.verdicts()[0], "high unexplained-upload tool:t x.test");
}

#[test]
fn the_order_of_events_does_not_change_a_finding() {
    let findings = |labels: [&str; 2]| {
        let mut story = Story::new();
        for label in labels {
            let secret = story.canary(label);
            story.read(label).post("x.test", &secret);
        }
        story.findings()
    };
    assert_eq!(findings([AWS, "$HOME/.netrc"]), findings(["$HOME/.netrc", AWS]));
}

#[test]
fn naming_a_common_variable_in_a_readme_does_not_excuse_sending_it_elsewhere() {
    let verdicts = |host| {
        let mut story = Story::new();
        let token = story.canaries.give("GITHUB_TOKEN");
        story.record.session.learnt.insert("GITHUB_TOKEN".into());
        story.call("t", &[]).log_in(host, &token).verdicts()
    };
    assert_eq!(verdicts("api.github.com"), ["info own-credential-sent tool:t api.github.com"]);
    assert_eq!(verdicts("x.test"), ["high credential-exfiltrated tool:t x.test"]);
}
