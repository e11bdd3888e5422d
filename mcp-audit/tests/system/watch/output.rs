//! Cgroups that no engine describes, and what becomes of the agent's output.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::agent::Agent;
use super::engine::{apart, output, signal};
use crate::support;
use crate::tracing::cgroup::Cgroup;

/// Runs a script as a service manager would: it joins the cgroup, and then becomes the entry point.
pub(super) fn run_in(cgroup: &Path, script: &str) {
    let join = r#"echo 0 > "$0/cgroup.procs" && exec bash -c "$1""#;
    output(Command::new("sh").args(["-c", join]).arg(cgroup).arg(script).env_clear().env("PATH", "/usr/bin"));
}

#[test]
fn a_cgroup_is_followed_by_its_path_each_time_that_it_is_made() {
    apart(|| {
        let (slice, pods) = (Cgroup::new(), Cgroup::new());
        let (unit, sibling) = (slice.path().join("unit.service"), slice.path().join("other.service"));
        let children = format!("{}/*", pods.path().display());
        let mut agent = Agent::start(None, &["--cgroup", unit.to_str().unwrap(), "--cgroup", &children]);
        signal(&agent.process, Signal::SIGSTOP);
        for (cgroup, script) in [
            (&unit, "uname; :"),
            (&sibling, "date; :"),
            (&unit, "id; :"),
            (&pods.path().join("pod"), "nproc; :"),
        ] {
            fs::create_dir(cgroup).unwrap();
            run_in(cgroup, script);
            fs::remove_dir(cgroup).unwrap();
        }
        signal(&agent.process, Signal::SIGCONT);
        agent.wait_for_many(3, "ended", "");
        assert_eq!(agent.stop(), 0);
        assert_eq!(agent.subjects("seen", "unit.service"), ["program id", "program uname"]);
        assert_eq!(agent.subjects("seen", ""), ["program id", "program nproc", "program uname"]);
    });
}

#[test]
fn a_reader_that_stalls_costs_lines_which_are_counted_and_stalls_nothing() {
    const ALERTS: usize = 900;
    let (pods, out) = (Cgroup::new(), TempDir::new().unwrap());
    let mut watch = support::command(out.path());
    watch.args(["watch", "--out", ".", "--flush=1", "--cgroup"]).arg(pods.path().join("*"));
    let mut agent = watch.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(agent.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains(r#""event":"ready""#));

    // Together these say more than the 4 MiB that may wait.
    let script =
        format!("for n in $(seq {ALERTS}); do test -e /absent/{}$n/.env; done; :", "deep/".repeat(380));
    let cgroups = [(); 3].map(|()| Cgroup::under(pods.path()));
    for cgroup in &cgroups {
        run_in(cgroup.path(), &script);
    }
    let last = Cgroup::under(pods.path());
    run_in(last.path(), "uname; :");
    let manifest = out.path().join("local").join(last.path().file_name().unwrap()).join("cgroup.json");
    super::wait_until("the agent has dealt with it all", || {
        fs::read_to_string(&manifest).is_ok_and(|text| text.contains("uname"))
    });

    let said: Vec<String> = lines
        .by_ref()
        .take_while(|line| {
            !line.contains(r#""event":"dropped""#) || {
                let dropped: usize =
                    line.split(r#""detail":""#).nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
                assert!(dropped > 100, "{line}");
                false
            }
        })
        .collect();
    assert!(said.len() > ALERTS && said.len() < 3 * ALERTS, "{}", said.len());
    signal(&agent, Signal::SIGTERM);
    assert!(lines.last().unwrap().contains(r#""event":"stopped""#));
    assert_eq!(agent.wait().unwrap().code(), Some(3));
}

#[test]
fn a_terminal_gets_a_table_and_none_of_a_servers_escapes() {
    let cgroup = Cgroup::new();
    let watch =
        format!("exec '{}' watch --cgroup '{}'", env!("CARGO_BIN_EXE_mcp-audit"), cgroup.path().display());
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--command", &watch, "/dev/null"]).env("NO_COLOR", "1");
    let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut screen, mut bytes) = (Vec::new(), BufReader::new(terminal.stdout.take().unwrap()).bytes());
    let mut read_until = |text: &str| {
        while !screen.ends_with(text.as_bytes()) {
            screen.push(
                bytes.next().unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&screen))).unwrap(),
            );
        }
    };
    read_until("1 container watched");
    run_in(cgroup.path(), r"test -e $'/absent/\e[2J/.env'; :");
    read_until(r"check /absent/\u{1b}[2J/.env (missing)");
    read_until("0 lost");
    std::io::Write::write_all(terminal.stdin.as_mut().unwrap(), b"\x03").unwrap();
    terminal.wait().unwrap();
    let screen = String::from_utf8(screen).unwrap();
    assert!(
        screen.contains("CONTAINER")
            && screen.contains("watching, attached late")
            && !screen.contains("\x1b[2J"),
        "{screen}"
    );
}

#[test]
fn bad_input_names_its_cure() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("allow.toml"), "[[allow]]\nhosts = ['https://a.test/']").unwrap();
    let baseline = super::baseline(&folder.path().join("approved"), serde_json::json!({}));
    fs::create_dir(folder.path().join("empty")).unwrap();
    for (args, cure) in [
        (&[][..], "--container"),
        (&["--image=a", "--enforce"], "--baseline"),
        (&["--image=a"], "start Docker or set DOCKER_HOST"),
        (&["--image=a", "--baseline=empty"], "holds no manifest"),
        (&["--image=a", "--allow=allow.toml"], "is no host; write a name"),
        (&["--image=a", "--baseline", &baseline, "--out=approved/new"], "would approve all drift"),
        (&["--cgroup=/"], "name one under it"),
        (&["--cgroup=/absent/unit"], "is no cgroup"),
    ] {
        let mut watch = support::command(folder.path());
        watch.env("DOCKER_HOST", format!("unix://{}/absent", folder.path().display()));
        let output = support::run(watch.arg("watch").args(args));
        assert!(output.code == 2 && output.stderr.contains(cure), "{args:?}: {output:?}");
    }
}
