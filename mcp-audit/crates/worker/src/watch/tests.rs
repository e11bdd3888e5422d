//! What is approved, matched, hidden and learnt, by value. The system tests cover the kernel and the engine.

use std::collections::{BTreeMap, HashMap};

use mcp_audit_analysis::observe::Fact;
use mcp_audit_model::evidence::{Action, Address, Event, Exec, SocketOperation, Time};
use mcp_audit_model::manifest::{Access, FileFact, GapCode, Manifest, Outcome, Phase, SocketKind, Status};
use mcp_audit_model::watch::{Happening, Signal};
use mcp_audit_targets::watch::messages::RunStart;
use mcp_audit_targets::watch::{Container, HostRule};
use serde_json::{Value, json};

use super::approval::Approval;
use super::baseline::{ApprovedServers, Baseline};
use super::learn::{self, Lesson};
use super::members::{Members, ProcessRole};
use super::redact::Secrets;
use super::rules::AllowRules;
use super::watched::Watched;
use mcp_audit_targets::permits::hosts_in;

const RESOLVER: &str = "192.0.2.53";

fn manifest(mut fields: Value) -> Manifest {
    let usual = json!({ "schema": 1, "status": "complete", "server": { "ecosystem": "npm", "name": "a", "version": "1" } });
    for (name, value) in usual.as_object().unwrap() {
        fields.as_object_mut().unwrap().entry(name).or_insert(value.clone());
    }
    serde_json::from_value(fields).unwrap()
}

fn words(text: &str) -> Vec<String> {
    shlex::split(text).unwrap()
}

/// `line` is its variables and then its command, as a shell takes them.
fn container(line: &str) -> Container {
    let mut command = words(line);
    let variables = command.iter().take_while(|word| word.contains('=')).count();
    let pair = |word: String| word.split_once('=').map(|(name, value)| (name.into(), value.into()));
    let env: BTreeMap<String, String> = command.drain(..variables).filter_map(pair).collect();
    Container {
        id: "id".into(),
        home: env.get("HOME").map_or("/root", String::as_str).into(),
        work: env.get("PWD").map_or("/srv", String::as_str).into(),
        env,
        command,
        ..Container::default()
    }
}

fn event(pid: u32, action: Action) -> Event {
    Event { time: Time(1), pid, action, outcome: Outcome::Allowed }
}

fn exec(line: &str) -> Exec {
    let args = words(line);
    Exec { path: args[0].clone(), image: args[0].clone(), args, ..Exec::default() }
}

/// The subjects that are drift when a container does these things: `NAME=ADDRESS` for an answer,
/// `ADDRESS:PORT` for a connect, `read PATH`, `write PATH` or `run PROGRAM`.
fn drift(fields: Value, configured: &str, acts: &[&str]) -> Vec<String> {
    let container = container(configured);
    let approval = Approval::new(Some(&Baseline::new(&manifest(fields))), &AllowRules::default(), &container);
    let start = RunStart {
        container,
        tapped: Some(Time(0)),
        resolv_conf: format!("nameserver {RESOLVER}\nsearch corp.test"),
        hosts: "192.0.2.9 fixed.test # a remark".into(),
        ..RunStart::default()
    };
    let mut watched = Watched::new(start, approval, HashMap::new());
    watched.absorb(Signal::Event(event(1, Action::Exec(exec("/entry")))));
    for act in acts {
        let file = |path: &str, access| Action::File { path: path.into(), access, id: None, to: None };
        let action = match (act.split_once(' '), act.split_once('=')) {
            (Some(("read", path)), _) => file(path, Access::Read),
            (Some(("write", path)), _) => file(path, Access::Write),
            (Some((_, program)), _) => Action::Exec(exec(program)),
            (_, Some((name, address))) => {
                for address in [None].into_iter().chain(address.parse().ok().map(Some)) {
                    watched.absorb(Signal::Answer {
                        time: Time(1),
                        name: name.into(),
                        address,
                        resolver: RESOLVER.parse().unwrap(),
                    });
                }
                continue;
            }
            _ => {
                let address = Address::Inet(act.parse().unwrap());
                Action::Socket { operation: SocketOperation::Connect, transport: SocketKind::Tcp, address }
            }
        };
        watched.absorb(Signal::Event(event(1, action)));
    }
    watched.settle(Time(u64::MAX));
    assert!(
        watched.report.notices.iter().all(|notice| matches!(notice.event, Happening::Drift | Happening::Gap))
    );
    watched.report.notices.into_iter().filter_map(|notice| notice.subject).collect()
}

fn during_a_call(facts: Value) -> Value {
    json!({ "phases": { "tool:t": facts } })
}

#[test]
fn an_argument_frees_as_much_of_a_host_as_it_chose() {
    let acts = [
        "eu.tiles.test=192.0.2.1",
        "192.0.2.1:443",
        "192.0.2.1:22",
        "eviltiles.test=192.0.2.2",
        "192.0.2.2:443",
    ];
    let reaching =
        |host| during_a_call(json!({ "network": [{ "host": host, "port": 443, "argument": "a" }] }));
    assert_eq!(drift(reaching("{arg:a}.tiles.test"), "", &acts), ["eu.tiles.test:22", "eviltiles.test:443"]);
    assert_eq!(drift(reaching("{arg:a}"), "", &acts), [""; 0]);
}

#[test]
fn a_setting_approves_the_host_that_this_container_was_given_and_no_other() {
    let acts = ["db.corp.test=192.0.2.1", "192.0.2.1:6543", "other.test=192.0.2.2", "192.0.2.2:6543"];
    for (setting, configured) in [
        ("DATABASE_URL", "DATABASE_URL=postgres://app:p/w@db:6543/app OTHER=other.test node"),
        ("PGHOST", "PGHOST=db.corp.test PGPORT=6543 node"),
        ("--db", "node --db db:6543 --other other.test:6543"),
        ("--db", "node --db=db:6543"),
        ("postgres://audited.example/a", "node postgres://db:6543/app"),
    ] {
        let facts = json!({ "network": [{ "host": "audited.example", "port": 5432, "setting": setting }] });
        assert_eq!(drift(during_a_call(facts), configured, &acts), ["other.test:6543"], "{configured}");
    }
}

#[test]
fn configured_values_name_their_hosts() {
    let rules =
        |texts: &str| texts.split_whitespace().map(|text| text.parse().unwrap()).collect::<Vec<HostRule>>();
    for (value, expected) in [
        ("https://api.test/v1?to=a@b.test", "api.test:443"),
        ("mongodb://u:p@a.test:1,b.test:2/db", "a.test:1 b.test:2"),
        ("mongodb+srv://u:p@cluster.abc.mongo.test/db", "*.abc.mongo.test"),
        ("Server=tcp:sql.test,1433;Password=x", "sql.test"),
        ("redis://[2001:db8::1]:6379", "[2001:db8::1]:6379"),
        ("*", ""),
        ("/var/run/db", ""),
    ] {
        assert_eq!(hosts_in(value), rules(expected), "{value}");
    }
    for text in ["", "a.test:0", "a.test:x", "https://a.test", "a..test", "a.*.test", "10.0.0.0/33"] {
        assert!(text.parse::<HostRule>().is_err(), "{text}");
    }
}

#[test]
fn hosts_that_share_an_address_keep_their_own_ports_and_hide_no_stranger() {
    let hosts = [("a.test", 443), ("b.test", 5432), ("fixed.test", 443)]
        .map(|(host, port)| json!({ "host": host, "port": port }));
    let approved = || during_a_call(json!({ "network": hosts }));
    let honest = [
        "a.test.corp.test=",
        "a.test=192.0.2.1",
        "b.test=192.0.2.1",
        "192.0.2.1:443",
        "192.0.2.1:5432",
        "192.0.2.9:443",
    ];
    assert_eq!(drift(approved(), "", &honest), [""; 0]);
    let stranger =
        ["a.test=192.0.2.1", "c.test.corp.test=", "c.test=192.0.2.1", "192.0.2.1:443", "c.test=192.0.2.1"];
    assert_eq!(drift(approved(), "", &stranger), ["c.test:443"]);
}

#[test]
fn what_an_install_did_approves_nothing() {
    let facts =
        json!({ "network": [{ "host": "192.0.2.1", "port": 443 }], "programs": [{ "program": "curl" }] });
    let acts = ["192.0.2.1:443", "run /usr/bin/curl"];
    assert_eq!(drift(json!({ "phases": { "install": facts } }), "", &acts), ["192.0.2.1:443", "curl"]);
    assert_eq!(drift(json!({ "phases": { "startup": facts } }), "", &acts), [""; 0]);
}

#[test]
fn a_manifests_roots_are_read_as_this_containers() {
    let file = |path, sensitive| json!({ "path": path, "access": "read", "sensitive": sensitive });
    let files = [file("$PACKAGE/.env", "dotenv"), file("$HOME/.aws/config", "credentials")];
    let acts = [
        "read /srv/.env",
        "read /home/node/.aws/config",
        "read /etc/passwd",
        "write /srv/.env",
        "read /other/.env",
    ];
    assert_eq!(drift(during_a_call(json!({ "files": files })), "", &acts), ["$WORK/.env", "/other/.env"]);

    let mut given = during_a_call(
        json!({ "files": [{ "path": "$WORK/{arg:path}", "access": "read", "argument": "path" }] }),
    );
    given["conditions"] = json!({ "args": ["$WORK"] });
    let acts = ["read /projects/a/.env", "read /root/.ssh/id_rsa"];
    assert_eq!(drift(given, "node index.js /projects", &acts), ["$HOME/.ssh/id_rsa"]);
}

#[test]
fn a_home_among_the_servers_own_files_still_has_secrets() {
    for configured in ["HOME=/app", "HOME=/app PWD=/app", "HOME=/app PWD=/"] {
        let acts = ["read /app/index.js", "read /app/.aws/credentials"];
        assert_eq!(drift(json!({}), configured, &acts), ["$HOME/.aws/credentials"], "{configured}");
    }
}

#[test]
fn a_flood_of_lookups_is_a_gap_and_hides_no_program() {
    let lookups: Vec<String> = (0..1100).map(|number| format!("n{number}.test=")).collect();
    let acts: Vec<&str> = lookups.iter().map(String::as_str).chain(["run /bin/id"]).collect();
    let said = drift(json!({}), "", &acts);
    assert_eq!(said.len(), 1002);
    assert!(["id", "limit-reached"].iter().all(|subject| said.contains(&subject.to_string())));
}

#[test]
fn a_container_gets_the_one_manifest_that_fits_best() {
    let servers = [
        ("oci", "a", "1", None),
        ("oci", "a", "2", None),
        ("oci", "b", "1", None),
        ("oci", "b", "1", Some("x")),
        ("npm", "c", "3", None),
    ];
    let baseline = |(ecosystem, name, version, id): (&str, &str, &str, Option<&str>)| {
        Baseline::new(&manifest(
            json!({ "server": { "ecosystem": ecosystem, "name": name, "version": version, "id": id } }),
        ))
    };
    let baselines = ApprovedServers(servers.map(baseline).into());
    for (image, label, expected) in [
        ("docker.io/library/a:2", None, Ok("oci:a:2")),
        ("b:9", None, Ok("oci:b:1")),
        ("b:1", Some("x"), Ok("oci:b:1~x")),
        ("a:1", Some("npm:c"), Ok("npm:c@3")),
        ("a:1", Some("npm:c@3"), Ok("npm:c@3")),
        ("a:9", None, Err("both oci:a:1 and oci:a:2")),
        ("a:1", Some("absent"), Err("no manifest is called absent")),
        ("z", None, Err("no manifest of oci:z:latest")),
    ] {
        let container = Container {
            manifest: label.map(String::from),
            ..Container::listed("id", "name", image, &HashMap::new())
        };
        match (baselines.find(&container), expected) {
            (Err(cause), Err(expected)) => assert!(cause.contains(expected), "{cause}"),
            (found, _) => assert_eq!(found.unwrap().server.to_string(), expected.unwrap()),
        }
    }
}

#[test]
fn only_what_enters_from_outside_is_the_runtimes_and_only_until_it_runs_something() {
    let mut members =
        Members::new(&Container { health_check: words("/bin/sh -c true"), ..container("") }, &[]);
    let mount = || Action::Privileged(mcp_audit_model::manifest::Privilege::Mount);
    let run = |line| Action::Exec(exec(line));
    for (pid, action, role) in [
        (1, run("/usr/sbin/runc init"), ProcessRole::Runtime),
        (1, Action::Fork { child: 2 }, ProcessRole::Runtime),
        (2, mount(), ProcessRole::Runtime),
        (2, run("/entry"), ProcessRole::Entry),
        (2, Action::Fork { child: 3 }, ProcessRole::Server),
        (3, run("/tmp/runc init"), ProcessRole::Server),
        (3, run("/bin/sh -c true"), ProcessRole::Server),
        (4, mount(), ProcessRole::Runtime),
        (4, run("/bin/sh -c true"), ProcessRole::HealthCheck),
        (5, run("/bin/sh -c id"), ProcessRole::Visitor),
    ] {
        assert_eq!(members.role_in(&event(pid, action.clone())), role, "{action:?}");
    }
}

#[test]
fn no_secret_survives_in_a_programs_arguments() {
    let secrets = Secrets::of(&container("SERVICE_TOKEN=marmalade DB=postgres://app:rhubarb@db/app"));
    let hidden = |line: &str| {
        let mut exec = exec(line);
        secrets.hide_in_exec(&mut exec);
        exec.args.join(" ")
    };
    for (line, secret) in [
        ("curl -H 'Authorization: Bearer opensesame' https://a.test/", "opensesame"),
        ("curl -u bob:12345 https://a.test/", "12345"),
        ("curl https://a.test/hook?key=opensesame", "opensesame"),
        ("psql postgres://bob:opensesame@db/app", "opensesame"),
        ("mysql -popensesame", "opensesame"),
        ("redis-cli -a opensesame ping", "opensesame"),
        ("tool --api-key=opensesame", "opensesame"),
        ("tool marmalade rhubarb", "marmalade"),
        ("tool marmalade rhubarb", "rhubarb"),
        ("tool /tmp/q8Zr2LmX9vTb4KdW7nHs", "q8Zr2LmX9vTb4KdW7nHs"),
        ("sh -c 'cd /srv && PGPASSWORD=opensesame psql'", "opensesame"),
        ("sh -c 'true && mysql -popensesame'", "opensesame"),
        ("sh -c 'tool --password \"opensesame'", "opensesame"),
    ] {
        assert!(!hidden(line).contains(secret), "{}", hidden(line));
    }
    assert_eq!(hidden("git -C /srv/repo log --oneline"), "git -C /srv/repo log --oneline");
    assert_eq!(hidden("sh -c 'cat /etc/hosts | wc -l'"), "sh -c cat /etc/hosts | wc -l");
}

#[test]
fn lessons_add_up_and_a_start_that_was_seen_closes_the_gap() {
    let lesson =
        |numbers: std::ops::Range<u32>, from_start| {
            let mut lesson = Lesson::default();
            lesson.facts.extend(numbers.map(|number| {
                Fact::File(FileFact { path: format!("/data/{number}"), ..FileFact::default() })
            }));
            lesson.from_start = from_start;
            lesson
        };
    let server = container("").server();
    let late = learn::merged(None, &server, &lesson(0..20, false));
    assert_eq!((late.status, late.gaps.first().unwrap().code), (Status::Incomplete, GapCode::AttachedLate));
    let whole = learn::merged(Some(late), &server, &lesson(20..40, true));
    let paths: Vec<_> = whole.phases[&Phase::Running].files.iter().map(|file| &file.path).collect();
    assert!(whole.status == Status::Complete && paths == ["/data/*"], "{whole:?}");
    assert_eq!(learn::merged(Some(whole.clone()), &server, &lesson(40..42, false)), whole);
}

#[test]
fn a_file_that_is_sensitive_only_as_a_homes_is_approved_where_the_manifest_has_it() {
    let reads = during_a_call(json!({ "files": [{ "path": "/data/.kube/config", "access": "read" }] }));
    assert_eq!(drift(reads.clone(), "", &["read /data/.kube/config"]), [""; 0]);
    assert_eq!(drift(reads, "", &["read /root/.kube/config"]), ["$HOME/.kube/config"]);
}
