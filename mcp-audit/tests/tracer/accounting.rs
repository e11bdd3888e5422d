//! Whose event is whose, what counts as a repeat, and what happens when there are too many.

use std::fs;

use mcp_audit_model::evidence::Losses;
use mcp_audit_supervisor::tracer::{Limits, Totals, Tracer};
use tokio::runtime::{Builder, Runtime};

use crate::calls::*;
use crate::cgroup::Cgroup;
use crate::scene::{RUNTIME, Seen, TRACER, observe, start};

/// Runs a program in a cgroup to its end, and returns its pid.
fn run(cgroup: &Cgroup, act: impl FnOnce()) -> i32 {
    let pid = start(cgroup, || (), |()| act());
    assert_eq!(wait_for(pid), 0);
    pid
}

fn try_to_read(name: impl std::fmt::Display) {
    sys!(SYS_open, c_string(format!("/{name}")), O_RDONLY);
}

/// A tracer whose collector runs only while a test is blocked on its runtime.
fn stalled_tracer(limits: Limits) -> (Runtime, Tracer) {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let tracer = runtime.block_on(async { Tracer::start_with(limits).unwrap() });
    (runtime, tracer)
}

#[test]
fn a_repeat_is_the_same_act_with_the_same_outcome_by_the_same_process() {
    observe(|| {
        try_to_read("file");
        try_to_read("file");
        must!(SYS_creat, c"/file", 0o644);
        try_to_read("file");
        try_to_read("file");
        wait_for(spawn(|| try_to_read("file")));
    })
    .is(&["Read /file (Missing)", "Write /file", "Read /file", "Fork", "Read /file", "Exit"]);
}

#[test]
fn a_drain_forgets_repeats() {
    let cgroup = Cgroup::new();
    let trace = TRACER.follow(cgroup.path()).unwrap();
    let pid = start(
        &cgroup,
        || (),
        |()| loop {
            try_to_read("file");
            try_to_read("file");
            must!(SYS_kill, sys!(SYS_getpid), SIGSTOP);
        },
    );
    for _ in 0..3 {
        must!(SYS_wait4, pid, 0, WUNTRACED, 0);
        Seen::drain(&trace, pid).is(&["Read /file (Missing)"]);
        Seen::drain(&trace, pid).is(&[]);
        must!(SYS_kill, pid, SIGCONT);
    }
    must!(SYS_kill, pid, SIGKILL);
    wait_for(pid);
}

#[test]
fn nested_cgroups_are_covered_and_neighbours_are_not() {
    let (outer, neighbour) = (Cgroup::new(), Cgroup::new());
    let middle = Cgroup::under(outer.path());
    let inner = Cgroup::under(middle.path());
    let trace = TRACER.follow(outer.path()).unwrap();
    run(&neighbour, || try_to_read("neighbour"));
    let pid = run(&inner, || try_to_read("inner"));
    Seen::drain(&trace, pid).is(&["Read /inner (Missing)"]);
}

#[test]
fn nothing_is_kept_from_before_a_follow_or_after_it() {
    let cgroup = Cgroup::new();
    let first = TRACER.follow(cgroup.path()).unwrap();
    run(&cgroup, || try_to_read("undrained"));
    drop(first);
    run(&cgroup, || try_to_read("unfollowed"));
    let second = TRACER.follow(cgroup.path()).unwrap();
    let pid = run(&cgroup, || try_to_read("followed"));
    Seen::drain(&second, pid).is(&["Read /followed (Missing)"]);
}

#[test]
fn only_a_cgroup_can_be_followed_and_only_once() {
    let refusal = |path: &std::path::Path| TRACER.follow(path).err().expect("a refusal").to_string();
    let cgroup = Cgroup::new();
    assert!(refusal("/proc".as_ref()).contains("/proc: it is not a cgroup"));
    assert!(refusal(&cgroup.path().join("cgroup.procs")).contains("it is not a cgroup"));
    assert!(refusal(&cgroup.path().join("absent")).contains("No such file"));
    let _trace = TRACER.follow(cgroup.path()).unwrap();
    assert!(refusal(cgroup.path()).contains("followed already"));
}

#[test]
fn eight_busy_servers_each_get_their_own_events() {
    const OPENS: usize = 500;
    let servers: Vec<Cgroup> = (0..8).map(|_| Cgroup::new()).collect();
    let traces: Vec<_> = servers.iter().map(|cgroup| TRACER.follow(cgroup.path()).unwrap()).collect();
    let work = |server| (0..OPENS).for_each(|index| try_to_read(format!("{server}/{index}")));
    let pids: Vec<i32> = (0..8).map(|server| start(&servers[server], || server, work)).collect();
    run(&Cgroup::new(), || work(8));
    for (server, (trace, pid)) in traces.iter().zip(pids).enumerate() {
        assert_eq!(wait_for(pid), 0);
        let expected: Vec<String> =
            (0..OPENS).map(|index| format!("Read /{server}/{index} (Missing)")).collect();
        Seen::drain(trace, pid).is(&expected.iter().map(String::as_str).collect::<Vec<_>>());
    }
}

#[test]
fn draining_beside_a_busy_server_drops_nothing() {
    const OPENS: usize = 20_000;
    let cgroup = Cgroup::new();
    let trace = TRACER.follow(cgroup.path()).unwrap();
    let pid = start(&cgroup, || (), |()| (0..OPENS).for_each(try_to_read));
    let (mut lines, mut running) = (Vec::new(), true);
    while running {
        running = must!(SYS_wait4, pid, 0, WNOHANG, 0) == 0;
        let seen = Seen::drain(&trace, pid);
        assert_eq!(seen.losses, Losses::default());
        lines.extend(seen.lines());
    }
    assert!(lines.into_iter().eq((0..OPENS).map(|index| format!("Read /{index} (Missing)"))));
}

#[test]
fn a_full_ring_is_counted_against_the_flooder_alone() {
    const FILES: u64 = 5_000;
    let (runtime, tracer) = stalled_tracer(Limits { ring_bytes: 64 << 10, ..Limits::default() });
    let (flooder, quiet) = (Cgroup::new(), Cgroup::new());
    let traces = [&flooder, &quiet].map(|cgroup| tracer.follow(cgroup.path()).unwrap());
    run(&flooder, || (0..FILES).flat_map(|index| [index, index]).for_each(try_to_read));
    run(&quiet, || (0..100).for_each(try_to_read));

    // Each program's exit is an event too.
    let (seen, losses) = runtime.block_on(traces[0].drain());
    let Totals { delivered, repeated, lost_in_ring, lost_in_inbox } = traces[0].totals();
    assert_eq!(seen.len() as u64 + repeated + losses.lost, 2 * FILES + 1);
    assert_eq!((delivered, lost_in_ring, lost_in_inbox), (seen.len() as u64, losses.lost, 0));
    assert!(delivered > 100 && repeated > 100 && losses.lost > FILES, "{:?}", traces[0].totals());

    let (seen, losses) = runtime.block_on(traces[1].drain());
    assert_eq!((seen.len(), losses), (101, Losses::default()));

    run(&flooder, || try_to_read("afterwards"));
    let (seen, losses) = runtime.block_on(traces[0].drain());
    assert_eq!((seen.len(), losses), (2, Losses::default()));
}

#[test]
fn a_full_inbox_is_counted_and_keeps_room_for_more_than_files() {
    const FILES: u64 = 5_000;
    let (_runtime, tracer) = stalled_tracer(Limits { inbox_bytes: 16 << 10, ..Limits::default() });
    let cgroup = Cgroup::new();
    let trace = tracer.follow(cgroup.path()).unwrap();
    let pid = run(&cgroup, || {
        (0..FILES).for_each(try_to_read);
        sys!(SYS_execve, c"/late", 0, 0);
    });
    let seen = Seen::drain(&trace, pid);
    assert_eq!(seen.lines().last().unwrap(), "Exec /late [] (Missing)");
    assert_eq!(seen.events.len() as u64 + seen.losses.lost, FILES + 2);
    assert!(seen.events.len() < 400, "{} events fit 16 KB", seen.events.len());
    assert_eq!((trace.totals().lost_in_ring, trace.totals().lost_in_inbox), (0, seen.losses.lost));
}

#[test]
fn nothing_is_attached_while_nothing_is_followed() {
    /// The descriptors that hold a program on a tracepoint.
    fn links() -> Vec<i32> {
        let entries = fs::read_dir("/proc/thread-self/fdinfo").unwrap().flatten();
        let links =
            entries.filter(|entry| fs::read_to_string(entry.path()).unwrap_or_default().contains("tp_name"));
        links.map(|entry| entry.file_name().to_str().unwrap().parse().unwrap()).collect()
    }
    let alone = || {
        // With descriptors of its own, this thread can let go of the other tests' links.
        must!(SYS_unshare, CLONE_FILES);
        links().into_iter().for_each(|link| assert_eq!(sys!(SYS_close, link), 0));
        let (_runtime, tracer) = stalled_tracer(Limits::default());
        let cgroups = [Cgroup::new(), Cgroup::new()];
        for _ in 0..2 {
            assert_eq!(links().len(), 0);
            let [first, _second] = cgroups.each_ref().map(|cgroup| tracer.follow(cgroup.path()).unwrap());
            drop(first);
            assert_eq!(links().len(), 5);
        }
        assert_eq!(links().len(), 0);
    };
    // tokio's signal pipe is shared by all runtimes, so it has to exist outside that thread first.
    let _runtime = RUNTIME.enter();
    std::thread::spawn(alone).join().unwrap();
}

#[test]
fn without_privileges_the_error_names_the_cure() {
    let unprivileged = || {
        // The raw call changes this thread alone.
        become_nobody();
        let _runtime = RUNTIME.enter();
        Tracer::start().err().expect("a refusal").to_string()
    };
    // aya remembers for the whole process which features it could use at its first load.
    let _loaded = TRACER.clone();
    let message = std::thread::spawn(unprivileged).join().unwrap();
    assert!(message.contains("run mcp-audit as root"), "{message}");
}
