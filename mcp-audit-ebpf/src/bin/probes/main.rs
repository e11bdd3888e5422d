//! The tracer's probes.
//!
//! System calls are read as they return, not as they enter. By then the kernel has faulted in their
//! strings and resolved their paths, the outcome is known, and a call that seccomp refused, which never
//! reaches `sys_enter`, is seen too.
//!
//! Only `watch` loads the programs in `cgroups`, `guard` and `packets`.
#![no_std]
#![no_main]
#![feature(core_intrinsics)]
#![allow(internal_features, reason = "core has no atomic add for the BPF target")]

mod cgroups;
mod event;
mod files;
mod guard;
mod kernel;
mod names;
mod network;
mod packets;
mod paths;
mod pids;
mod privileges;
mod processes;
mod ring;
mod socket_buffer;
mod streams;

use aya_ebpf::macros::raw_tracepoint;
use aya_ebpf::programs::RawTracePointContext;
use mcp_audit_common::{kind, probe};

use crate::event::{Event, Program};
use crate::kernel::{Kernel, Task, config, errno, opaque};

/// `sys_exit(struct pt_regs *regs, long ret)`
///
/// Every system call on the host passes here, so those without a rule leave before any map is consulted.
#[raw_tracepoint]
fn sys_exit(context: RawTracePointContext) -> i32 {
    let task = Task::current();
    let call = task.call_in(Kernel(context.arg(0)));
    if task.is_foreign(call) {
        if let Some(event) = Event::begin(task, Program::Calls, kind::FOREIGN) {
            event.set_result(task, context.arg(1));
            privileges::foreign(event);
        }
    } else if kernel::rule(call).is_some_and(|rule| rule.probe != probe::IGNORE || rule.stream != 0)
        && let Some(event) = Event::begin(task, Program::Calls, kind::CALL)
    {
        event.set_call(task, call);
        event.set_result(task, context.arg(1));
        let reads_streams = || opaque(&config().reads_streams) != 0;
        if reads_streams() {
            streams::note_turn(event);
        }
        dispatch(event);
        if reads_streams() && event.rule.stream != 0 {
            streams::copy_stream(event);
        }
    }
    0
}

#[inline(always)]
fn dispatch(event: &mut Event) {
    match event.rule.probe {
        probe::PRIVILEGED => ring::send_once(event),
        probe::CLONE | probe::CLONE_HOW => privileges::clone(event),
        probe::SOCKET => privileges::socket(event),
        probe::URING_SETUP => privileges::uring_setup(event),
        // The kernel found no file or socket to act on.
        _ if matches!(event.header.error, errno::BADF | errno::NOTSOCK) => {}
        probe::OPEN | probe::OPEN_HOW => files::open(event),
        probe::CHDIR if event.header.error == 0 => files::working_folder(event),
        probe::PATH | probe::CHECK | probe::CHDIR => files::path(event),
        probe::DESCRIPTOR => files::descriptor(event),
        probe::EXEC => processes::failed_exec(event),
        probe::CONNECT | probe::BIND => network::connect_or_bind(event),
        probe::LISTEN => network::listen(event),
        probe::SEND_TO => network::send_to(event),
        probe::SEND_MESSAGE | probe::SEND_MESSAGES => network::send_messages(event),
        _ => {}
    }
}

/// `sched_process_fork(struct task_struct *parent, struct task_struct *child)`
#[raw_tracepoint]
fn process_fork(context: RawTracePointContext) -> i32 {
    if let Some(event) = Event::begin(Task::current(), Program::Fork, kind::FORK) {
        processes::fork(event, Kernel(context.arg(1)));
    }
    0
}

/// `sched_process_exec(struct task_struct *p, pid_t old_pid, struct linux_binprm *bprm)`
#[raw_tracepoint]
fn process_exec(context: RawTracePointContext) -> i32 {
    if let Some(event) = Event::begin(Task::current(), Program::Exec, kind::EXEC) {
        processes::exec(event, Kernel(context.arg(2)));
    }
    0
}

/// `sched_process_exit(struct task_struct *p)`
#[raw_tracepoint]
fn process_exit(_: RawTracePointContext) -> i32 {
    let task = Task::current();
    if let Some(event) = Event::begin(task, Program::Exit, kind::FOREIGN) {
        // When seccomp kills one thread of several, the call never returns.
        if task.is_killed_by_seccomp() && task.is_foreign(task.call()) {
            event.header.error = errno::PERM;
            ring::send_once(event);
        }
        processes::exit(event);
    }
    0
}

/// `io_uring_submit_req(struct io_kiocb *req)`. Before Linux 6.3 it is `io_uring_submit_sqe`, and before
/// 6.0 the request is its second argument.
#[raw_tracepoint]
fn uring_submit(context: RawTracePointContext) -> i32 {
    if let Some(event) = Event::begin(Task::current(), Program::Uring, kind::CALL) {
        privileges::uring_submit(event, kernel::uring_request(&context));
    }
    0
}

/// The helpers that read memory are open only to programs with a GPL-compatible licence.
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses a program that can get here.
    loop {}
}
