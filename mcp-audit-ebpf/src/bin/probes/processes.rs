//! Forks, execs and exits.

use mcp_audit_common::{Argument, Field, kind, mark};

use crate::event::{AT_FDCWD, Event, PATH_MAX, Place, verified_once};
use crate::kernel::{Kernel, User, opaque};
use crate::network::is_inet;
use crate::paths::{Empty, push_folder, push_name, push_walk};
use crate::{files, pids, ring};

/// How many arguments of a failed exec are read.
const TRIED_ARGUMENTS: u64 = 128;

#[inline(always)]
pub(crate) fn fork(event: &mut Event, child: Kernel) {
    let is_thread = child.get::<u32>(Field::TaskPid) != child.get::<u32>(Field::TaskTgid);
    if !is_thread {
        event.header.first = pids::of(child);
        ring::send(event);
    }
}

#[inline(always)]
pub(crate) fn exit(event: &mut Event) {
    if Kernel::task().follow(Field::TaskSignal).get::<u32>(Field::SignalLive) == 0 {
        (event.header.kind, event.header.error) = (kind::EXIT, 0);
        ring::send(event);
    }
}

/// The arguments come from the new program's stack, where no other thread can change them.
#[inline(always)]
pub(crate) fn exec(event: &mut Event, binary: Kernel) {
    describe_process(event);
    if binary.follow(Field::BinaryInterpreter) != binary.follow(Field::BinaryName) {
        event.header.marks |= mark::SCRIPT;
    }
    push_program_name(event, binary);
    push_walk(event, &Place::of(binary.follow(Field::BinaryFile)));
    let memory = Kernel::task().follow(Field::TaskMemory);
    let (start, end): (u64, u64) =
        (memory.get(Field::MemoryArgumentsStart), memory.get(Field::MemoryArgumentsEnd));
    ring::send_with_arguments(event, User(start), end.wrapping_sub(start));
}

verified_once! {
    fn push_program_name(event, binary: Kernel) {
        if event.push_kernel_string::<PATH_MAX>(binary.follow(Field::BinaryName)) == 0 {
            event.push(0);
        }
        let mut folder = (opaque(&event.text[0]) != b'/').then_some(AT_FDCWD);
        if !binary.follow(Field::BinaryDescriptorPath).is_null() {
            event.header.marks |= mark::BY_DESCRIPTOR;
            // Only a script's descriptor is sure to be open still. Anything else is its own image.
            folder = (event.header.marks & mark::SCRIPT != 0).then(|| named_descriptor(event));
        }
        if !folder.is_some_and(|folder| push_folder(event, folder)) {
            event.push(0);
        }
    }
}

/// The N of the `/dev/fd/N` that the kernel makes up for `execveat`, whose registers are gone by now.
#[inline(always)]
fn named_descriptor(event: &Event) -> i32 {
    let digits = event.text["/dev/fd/".len()..][..10].iter().map(opaque).take_while(u8::is_ascii_digit);
    digits.fold(0, |number: i32, digit| number.wrapping_mul(10).wrapping_add(i32::from(digit - b'0')))
}

verified_once! {
    /// The kernel gives up on most failed execs before it reads their arguments, which therefore may not
    /// be in memory. Nothing ran, so the list just ends there, and that is no loss.
    pub(crate) fn failed_exec(event) {
        if event.header.error == 0 || !push_name(event, event.rule.subject, Empty::Descriptor) {
            return;
        }
        describe_process(event);
        push_tried_arguments(event, User(event.argument(Argument(event.rule.subject.path.0 + 1))));
        ring::send(event);
    }
}

verified_once! {
    fn push_tried_arguments(event, list: User) {
        for index in 0..TRIED_ARGUMENTS {
            let argument = User(list.0.wrapping_add(index * 8)).read().unwrap_or(0);
            if !event.has_room() || event.push_user_string(User(argument)) == 0 {
                break;
            }
        }
    }
}

verified_once! {
    fn describe_process(event) {
        let task = Kernel::task();
        event.header.first = pids::of(task.follow(Field::TaskParent));
        event.header.second = pids::innermost(task).into();
        for descriptor in 0..3 {
            if files::socket(event, descriptor).is_some_and(|socket| is_inet(socket.get(Field::SockFamily))) {
                event.header.marks |= mark::NETWORK_STDIN << descriptor;
            }
        }
    }
}
