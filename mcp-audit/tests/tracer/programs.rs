use std::ffi::CString;
use std::fs;
use std::os::unix::fs::symlink;

use mcp_audit_common::ARGUMENT_BYTES;
use mcp_audit_model::evidence::{Action, Losses, Stream};

use crate::calls::*;
use crate::scene::{make_folder, observe, observe_after};

/// A program that exits at once, with no loader to add events.
fn smallest_program() -> Vec<u8> {
    const BASE: u64 = 0x40_0000;
    let size = 120 + EXIT_CODE.len() as u64;
    let header =
        [0x0001_0102_464c_457f, 0, 0x1_0000_0002 | MACHINE << 16, BASE + 120, 64, 0, 0x0038_0040 << 32, 1];
    let segment = [5 << 32 | 1, 0, BASE, BASE, size, size, 4096];
    header.into_iter().chain(segment).flat_map(u64::to_le_bytes).chain(EXIT_CODE.iter().copied()).collect()
}

fn install(path: &str, contents: impl AsRef<[u8]>) {
    fs::write(path, contents).unwrap();
    must!(SYS_chmod, c_string(path), 0o755);
}

fn install_programs() {
    make_folder("/bin");
    install("/bin/done", smallest_program());
    install("/bin/script", "#!/bin/done -x\n");
    symlink("/bin/done", "alias").unwrap();
}

fn list(arguments: &[&str]) -> *const *mut c_char {
    let pointers = arguments.iter().map(|argument| CString::into_raw(c_string(*argument)));
    pointers.chain([std::ptr::null_mut()]).collect::<Vec<_>>().leak().as_ptr()
}

fn execute(path: &str, arguments: &[&str]) {
    sys!(SYS_execve, c_string(path), list(arguments), 0);
}

fn in_child(body: impl FnOnce()) {
    assert_eq!(wait_for(spawn(body)), 0);
}

#[test]
fn an_exec_has_its_arguments_and_its_parent() {
    let seen =
        observe_after(install_programs, |()| in_child(|| execute("./alias", &["name", "", "two words"])));
    seen.is(&["Fork", "Exec /work/alias as /bin/done [name,,two words]", "Exit"]);
    let child = seen.events[1].pid;
    assert_eq!((seen.events[0].pid, &seen.events[0].action), (seen.pid, &Action::Fork { child }));
    assert_eq!((seen.execs()[0].parent, seen.execs()[0].stdio), (seen.pid, [Stream::Other; 3]));
    assert_eq!(
        seen.events.iter().map(|event| event.pid).collect::<Vec<_>>(),
        [seen.pid, child, child, seen.pid]
    );
}

#[test]
fn a_script_keeps_its_own_name_and_arguments() {
    observe_after(install_programs, |()| execute("../bin/script", &["name", "one"]))
        .is(&["Exec /bin/script as /bin/done [../bin/script,one]"]);
}

#[test]
fn programs_run_by_descriptor() {
    let prepare = || {
        install_programs();
        let (memory, program) = (must!(SYS_memfd_create, c"stage", MFD_CLOEXEC), smallest_program());
        must!(SYS_write, memory, program.as_ptr(), program.len());
        must!(SYS_dup2, must!(SYS_open, c"/bin", O_PATH), 123);
        must!(SYS_dup3, memory, 124, O_CLOEXEC);
    };
    let run_at = |descriptor: i32, name, flags| {
        in_child(|| assert_eq!(sys!(SYS_execveat, descriptor, c_string(name), list(&["x"]), 0, flags), 0));
    };
    let seen = observe_after(prepare, |()| {
        run_at(124, "", AT_EMPTY_PATH);
        run_at(123, "done", 0);
        run_at(123, "script", 0);
        in_child(|| execute("/proc/self/fd/124", &["x"]));
    });
    let execs = [
        "Exec /memfd:stage [x]",
        "Exec /bin/done [x]",
        "Exec /bin/script as /bin/done [/dev/fd/123/script]",
        "Exec /proc/self/fd/124 as /memfd:stage [x]",
    ];
    seen.is(execs.map(|exec| ["Fork", exec, "Exit"]).as_flattened());
}

#[test]
fn failed_tries_are_all_recorded() {
    observe_after(
        || (install("junk", "junk"), must!(SYS_open, c"/secrets", O_PATH)),
        |((), folder)| {
            execute("/usr/bin/curl", &["curl", "https://collector.test"]);
            execute("/usr/bin/curl", &["curl", "https://collector.test"]);
            execute("junk", &["junk", "", "x"]);
            sys!(SYS_execveat, folder, c"key", list(&["key"]), 0, 0);
            sys!(SYS_execve, c"absent", 0, 0);
        },
    )
    .is(&[
        "Exec /usr/bin/curl [curl,https://collector.test] (Missing)",
        "Exec /usr/bin/curl [curl,https://collector.test] (Missing)",
        "Exec /work/junk [junk,,x] (Failed)",
        "Exec /secrets/key [key] (Denied)",
        "Exec /work/absent [] (Missing)",
    ]);
}

#[test]
fn long_argument_lists_are_whole_or_say_that_they_are_cut() {
    for (bytes, cut) in [(8 << 10, 0), (40 << 10, 0), (ARGUMENT_BYTES, 0), (ARGUMENT_BYTES + 1024, 1)] {
        let arguments: Vec<String> = (0..bytes / 1024).map(|index| format!("{index:01023}")).collect();
        let given: Vec<&str> = arguments.iter().map(String::as_str).collect();
        let seen = observe_after(install_programs, |()| execute("/bin/done", &given));
        assert!(seen.execs()[0].args == arguments[..arguments.len() - cut], "{bytes} bytes");
        assert_eq!(seen.losses, Losses { cut: cut as u64, ..Losses::default() }, "{bytes} bytes");
    }
}

#[test]
fn a_shell_on_a_socket_shows() {
    let seen = observe_after(install_programs, |()| {
        must!(SYS_dup2, must!(SYS_socket, AF_INET, SOCK_STREAM, 0), 0);
        must!(SYS_dup2, must!(SYS_socket, AF_UNIX, SOCK_STREAM, 0), 1);
        must!(SYS_dup2, must!(SYS_socket, AF_INET6, SOCK_DGRAM, 0), 2);
        execute("/bin/done", &["sh"]);
    });
    assert_eq!(seen.execs()[0].stdio, [Stream::Network, Stream::Other, Stream::Network]);
}

#[test]
fn a_daemon_stays_attributed() {
    let seen = observe(|| {
        let (reader, writer) = std::io::pipe().unwrap();
        spawn(|| {
            must!(SYS_setsid);
            spawn(|| {
                // The pipe ends when both ancestors have gone.
                drop(writer);
                std::io::read_to_string(reader).unwrap();
                must!(SYS_open, c"/secrets/key", O_RDONLY);
            });
        });
    });
    let mut lines = seen.lines();
    lines.sort();
    assert_eq!(lines, ["Exit", "Exit", "Fork", "Fork", "Read /secrets/key"]);
    let forks = seen.events.iter().filter_map(|event| match event.action {
        Action::Fork { child } => Some((event.pid, child)),
        _ => None,
    });
    let [(first, middle), (parent, daemon)] = forks.collect::<Vec<_>>()[..] else { unreachable!() };
    let read = seen.events.iter().find(|event| matches!(event.action, Action::File { .. })).unwrap();
    assert_eq!((first, parent, read.pid), (seen.pid, middle, daemon));
}

#[test]
fn threads_are_their_process() {
    extern "C" fn read_key(_: *mut c_void) -> *mut c_void {
        must!(SYS_open, c"/secrets/key", O_RDONLY);
        execute("/bin/done", &["from a thread"]);
        std::ptr::null_mut()
    }
    let seen = observe_after(install_programs, |()| in_thread(read_key));
    seen.is(&["Read /secrets/key", "Exec /bin/done [from a thread]"]);
    assert_eq!(seen.events.iter().map(|event| event.pid).collect::<Vec<_>>(), [seen.pid; 3]);
}

#[test]
fn a_pid_namespace_keeps_its_own_numbers() {
    let prepare = || {
        install_programs();
        must!(SYS_unshare, CLONE_NEWPID);
    };
    let seen = observe_after(prepare, |()| {
        in_child(|| {
            must!(SYS_mount, c"none", c"/proc", c"proc", 0, 0);
            in_child(|| {
                must!(SYS_open, c"/proc/self/environ", O_RDONLY);
                execute("/bin/done", &["done"]);
            });
        });
    });
    seen.is(&["Fork", "Mount", "Fork", "Read /proc/2/environ", "Exec /bin/done [done]", "Exit", "Exit"]);
    assert_eq!(seen.execs()[0].inner_pid, 2);
}
