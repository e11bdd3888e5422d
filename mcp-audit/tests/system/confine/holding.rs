//! What a confined server can and cannot reach, and what becomes of it.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use super::laptop::{Approved, Client, Laptop, PROGRAM, on_a_laptop};
use super::{KEY, eventually};
use crate::gateway::bench::answer;
use crate::support::{Package, run, succeed};

const SETTINGS: [&str; 4] = ["--env", "NOTES_TOKEN", "--env", "NOTES_URL"];

fn approved(laptop: &Laptop) -> Approved {
    let settings = "env = ['NOTES_TOKEN']\nsettings = { NOTES_URL = 'https://api.notes.example' }";
    laptop.approve(&Package::new("lodger", "confine/lodger.js"), settings)
}

fn start(laptop: &Laptop, lodger: &Approved, url: &str, flags: &[&str]) -> Client {
    let env = [("NOTES_TOKEN", KEY), ("NOTES_URL", url), ("OTHER_TOKEN", KEY)];
    laptop.start(&lodger.with(&[&SETTINGS, flags].concat()), &env)
}

fn inspect(client: &mut Client, code: &str) -> String {
    client.call("inspect", json!({ "text": code }))
}

/// The processes below one, at any depth.
fn descendants(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = Vec::from_iter(threads.flat_map(|it| fs::read_to_string(it.path().join("children"))));
    let children = lists.iter().flat_map(|list| list.split_whitespace()).map(|it| it.parse().unwrap());
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

/// All that a process can write in its own memory, and so all that it can have learnt.
fn memory(pid: u32) -> Vec<u8> {
    use std::os::unix::fs::FileExt;
    let (file, mut all) = (fs::File::open(format!("/proc/{pid}/mem")).unwrap(), Vec::new());
    for line in
        fs::read_to_string(format!("/proc/{pid}/maps")).unwrap().lines().filter(|it| it.contains(" rw"))
    {
        let mut range = line.split(['-', ' ']).map(|it| u64::from_str_radix(it, 16).unwrap());
        let (start, end) = (range.next().unwrap(), range.next().unwrap());
        let mut piece = vec![0; (end - start) as usize];
        let length = file.read_at(&mut piece, start).unwrap_or_default();
        all.extend(piece[..length].iter().filter(|byte| **byte != 0));
    }
    all
}

#[test]
fn the_real_secret_reaches_its_host_and_never_the_server() {
    on_a_laptop(|laptop| {
        let lodger = approved(laptop);
        laptop.internet.as_internet(|| {
            let echo = laptop.internet.upstream(|asked| {
                let token = asked.headers()["authorization"].to_str().unwrap();
                answer(200, &[("x-token", token)], format!("you sent {token}"))
            });
            let mut client = start(laptop, &lodger, &format!("http://localhost:{}", echo.port), &[]);
            let stand_in = inspect(&mut client, "process.env.NOTES_TOKEN");
            assert_eq!(client.call("notes", json!({})), format!("you sent Bearer {stand_in}"));
            assert_eq!(echo.log(), [format!("/notes Bearer {KEY}")]);
            let env = inspect(&mut client, "JSON.stringify(process.env)");
            assert!(!env.contains(KEY) && !env.contains("OTHER_TOKEN"), "{env}");
            // A refusal names the host, which is the server's to choose.
            assert!(
                inspect(&mut client, "fetch(`https://${process.env.NOTES_TOKEN}.test`)").contains("refused")
            );

            let jail = descendants(client.process.id());
            let held =
                Vec::from_iter(jail.iter().map(|pid| String::from_utf8_lossy(&memory(*pid)).into_owned()));
            assert!(held.last().unwrap().contains(&stand_in));
            assert!(held.iter().all(|it| !it.contains(KEY)));
            let root = format!("/proc/{}/root", jail.last().unwrap());
            let mut search = std::process::Command::new("grep");
            search.args(["-rlF", KEY]).arg(&laptop.home);
            search.args(["app", "etc/hosts", "home", "tmp"].map(|it| format!("{root}/{it}")));
            let found = run(&mut search);
            assert_eq!((found.code, &*found.stdout), (1, ""), "{found:?}");
            assert!(client.log().contains("refused") && !client.log().contains(KEY));

            let mut handed =
                start(laptop, &lodger, "https://api.notes.example", &["--hand-over", "NOTES_TOKEN"]);
            assert_eq!(inspect(&mut handed, "process.env.NOTES_TOKEN"), KEY);
        });
    });
}

#[test]
fn a_host_with_an_untrusted_certificate_gets_nothing() {
    on_a_laptop(|laptop| {
        let lodger = approved(laptop);
        let other = crate::gateway::bench::Bench::answering();
        other.as_internet(|| {
            let reply = start(laptop, &lodger, "https://api.notes.example", &[]).call("notes", json!({}));
            assert!(
                reply.contains("cannot relay to api.notes.example:443") && reply.contains("certificate"),
                "{reply}"
            );
            assert_eq!(other.seen().lines(), [""; 0]);
        });
    });
}

#[test]
fn the_home_and_other_processes_are_out_of_reach() {
    on_a_laptop(|laptop| {
        let lodger = approved(laptop);
        let diary = laptop.write("diary.txt", "dear diary");
        let mut neighbour = laptop.command("cat").stdin(Stdio::piped()).spawn().unwrap();
        laptop.internet.as_internet(|| {
            let local = laptop.internet.upstream(|_| answer(200, &[], "private"));
            let mut client = start(laptop, &lodger, "https://api.notes.example", &[]);
            for (code, said) in [
                (format!("require('fs').readFileSync({diary:?})"), "ENOENT"),
                (format!("require('fs').readFileSync('/proc/1/root{diary}')"), "EACCES"),
                ("require('fs').readFileSync('/proc/1/environ')".into(), "EACCES"),
                ("require('fs').readdirSync('/proc').filter(Number).join()".into(), "1,2"),
                (format!("process.kill({})", neighbour.id()), "ESRCH"),
                ("require('fs').writeFileSync('/etc/hosts', '')".into(), "EROFS"),
                (format!("fetch('http://127.0.0.1:{}')", local.port), "--allow-host inspect=localhost:"),
                ("require('fs').writeFileSync(require('os').homedir() + '/kept', 'mine')".into(), "done"),
            ] {
                let reply = inspect(&mut client, &code);
                assert!(reply.contains(said), "{code}: {reply}");
            }
            assert_eq!(local.log(), [""; 0]);

            let mut again = start(laptop, &lodger, "https://api.notes.example", &["--allow-read", &diary]);
            assert_eq!(
                inspect(&mut again, "require('fs').readFileSync(require('os').homedir() + '/kept')"),
                "mine"
            );
            assert_eq!(inspect(&mut again, &format!("require('fs').readFileSync({diary:?})")), "dear diary");
        });
        neighbour.wait().unwrap();
        assert_eq!(laptop.read("kept"), "");
    });
}

#[test]
fn a_host_is_one_tools_even_on_a_kept_connection_and_the_named_flag_allows_it() {
    on_a_laptop(|laptop| {
        let lodger = approved(laptop);
        laptop.internet.as_internet(|| {
            let borrow = "fetch('https://weather.example/today').then((it) => it.status)";
            let mut client = start(laptop, &lodger, "https://api.notes.example", &[]);
            assert_eq!(client.call("weather", json!({})), "200");
            let refusal = inspect(&mut client, borrow);
            assert_eq!(laptop.internet.seen().lines().len(), 1, "{refusal}");
            let (_, flag) = refusal.rsplit_once(": ").unwrap();
            assert_eq!(flag, "--allow-host inspect=weather.example:443");
            let mut allowed =
                start(laptop, &lodger, "https://api.notes.example", &Vec::from_iter(flag.split(' ')));
            assert_eq!(inspect(&mut allowed, borrow), "200");
        });
    });
}

#[test]
fn a_browser_reaches_a_sign_in_callback() {
    on_a_laptop(|laptop| {
        let lodger = approved(laptop);
        laptop.internet.as_internet(|| {
            let mut client = start(laptop, &lodger, "https://api.notes.example", &[]);
            assert_eq!(client.call("sign_in", json!({})), "Open the page in your browser.");
            let page = succeed(laptop.command("curl").args(["-fsS", "http://localhost:8976/done?code=7"]));
            assert_eq!(page, "signed in with /done?code=7");
        });
    });
}

#[test]
fn the_server_and_its_children_end_when_run_is_killed() {
    on_a_laptop(|laptop| {
        let lodger = approved(laptop);
        laptop.internet.as_internet(|| {
            let mut client = start(laptop, &lodger, "https://api.notes.example", &[]);
            let child = "require('child_process').spawn('node', ['-e', 'setInterval(() => {}, 9)'], { detached: true }).pid";
            assert!(inspect(&mut client, child).parse::<u32>().is_ok());
            let all = descendants(client.process.id());
            assert_eq!(all.len(), 4);
            drop(client);
            let is_gone = |pid: &u32| fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty();
            eventually(|| all.iter().all(is_gone));
        });
    });
}

#[test]
fn other_code_than_the_approved_never_starts() {
    on_a_laptop(|laptop| {
        let lodger = approved(laptop);
        laptop.internet.as_internet(|| {
            laptop.prepare(&lodger.with(&[]));
            let cached = walkdir::WalkDir::new(laptop.home.join(".cache")).into_iter().flatten();
            for file in cached.filter(|it| it.file_name() == "index.js") {
                fs::write(file.path(), "process.exit(9)").unwrap();
            }
            let mut client = start(laptop, &lodger, "https://api.notes.example", &[]);
            assert!(client.tools().len() == 5 && client.log().contains("its cached files were changed"));

            laptop.write("lodger/index.js", "process.exit(9)");
            let changed = laptop.mcp_audit(&[&["run"], &lodger.with(&[])[..]].concat());
            assert!(changed.code == 2 && changed.stderr.contains("its files have changed"), "{changed:?}");

            let survey = concat!(env!("CARGO_MANIFEST_DIR"), "/../manifests");
            let other = laptop.mcp_audit(&["run", "--lock", survey, "--", "npx", "-y", "tavily-mcp@0.0.1"]);
            assert!(
                other.code == 2 && other.stderr.contains("mcp-audit audit npm:tavily-mcp@0.0.1"),
                "{other:?}"
            );
        });
    });
}

#[test]
fn where_namespaces_are_refused_nothing_starts_and_doctor_has_the_cure() {
    on_a_laptop(|laptop| {
        let lodger = approved(laptop);
        laptop.internet.as_internet(|| {
            laptop.prepare(&lodger.with(&[]));
            // The limit is that of the test's own namespace.
            let refusing = |args: &[&str]| {
                let script = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$@""#;
                run(laptop
                    .command("unshare")
                    .args(["-Uc", "--keep-caps", "sh", "-c", script, "sh", PROGRAM])
                    .args(args))
            };
            let (ran, doctor) =
                (refusing(&[&["run"], &lodger.with(&[])[..]].concat()), refusing(&["doctor"]));
            assert_eq!((ran.code, &*ran.stdout), (2, ""));
            assert!(
                [&ran.stderr, &doctor.stdout].iter().all(|it| it.contains("user.max_user_namespaces=")),
                "{ran:?} {doctor:?}"
            );
        });
    });
}

#[test]
fn a_log_line_ends_no_call_and_a_word_gets_no_stand_in() {
    on_a_laptop(|laptop| {
        let lodger = approved(laptop);
        laptop.internet.as_internet(|| {
            let flags = ["--allow-host", "inspect=weather.example"];
            let mut client = start(laptop, &lodger, "https://api.notes.example", &flags);
            let code = r#"console.log('{"error":"retrying"}'); fetch('https://weather.example').then((it) => it.status)"#;
            client.begin("tools/call", json!({ "name": "inspect", "arguments": { "text": code } }));
            assert_eq!(client.receive(), "{\"error\":\"retrying\"}\n");
            assert!(client.receive().contains(r#""text":"200"}]"#), "{}", client.log());

            let mut command = laptop.command(PROGRAM);
            let word = run(command.arg("run").args(lodger.with(&SETTINGS[..2])).env("NOTES_TOKEN", "admin"));
            assert!(word.code == 2 && word.stderr.contains("--hand-over NOTES_TOKEN"), "{word:?}");
        });
    });
}

#[test]
fn no_write_is_lost_in_silence() {
    on_a_laptop(|laptop| {
        let (lodger, project) = (approved(laptop), laptop.project.to_str().unwrap());
        let dotenv = laptop.write("project/.env", &format!("NOTES_TOKEN={KEY}"));
        let write = |path: &str| format!("require('fs').writeFileSync({path}, 'kept')");
        let read = |path: &str| format!("require('fs').readFileSync({path}) + '.'");
        let (beside, dotenv) = ("__dirname + '/last'", &format!("{dotenv:?}"));
        laptop.internet.as_internet(|| {
            let start = |flags| start(laptop, &lodger, "https://api.notes.example", flags);
            let flags = ["--allow-write", project];
            let (mut first, mut second) = (start(&flags), start(&[]));
            assert_eq!(inspect(&mut first, &read(dotenv)), ".");
            assert!(inspect(&mut first, &write(dotenv)).contains("EROFS"));
            assert_eq!(inspect(&mut first, &write(beside)), "done");
            assert_eq!(inspect(&mut first, &write("__filename")), "done");
            assert!(inspect(&mut second, &write(beside)).contains("EROFS"));
            assert!(second.log().contains("another run of it has the files"));
            drop((first, second));
            assert_eq!(inspect(&mut start(&[]), &read(beside)), "kept.");
        });
    });
}
