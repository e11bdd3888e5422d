//! Reads the kernel's memory and a process's, at the offsets that the loader found in BTF.

use core::mem::MaybeUninit;
use core::ptr;

use aya_ebpf::EbpfContext;
use aya_ebpf::helpers::generated as helpers;
use aya_ebpf::programs::RawTracePointContext;
use mcp_audit_common::{ABSENT, CAST, Config, Field, Rule};

pub(crate) mod errno {
    pub(crate) const PERM: u32 = 1;
    pub(crate) const NOENT: u32 = 2;
    pub(crate) const BADF: u32 = 9;
    pub(crate) const FAULT: u32 = 14;
    pub(crate) const INVAL: u32 = 22;
    pub(crate) const NOSYS: u32 = 38;
    pub(crate) const NOTSOCK: u32 = 88;
    pub(crate) const INPROGRESS: u32 = 115;
    pub(crate) const MAX: u32 = 4095;
}

/// The loader replaces these zeros.
#[unsafe(no_mangle)]
static CONFIG: MaybeUninit<Config> = MaybeUninit::zeroed();

/// A read that the compiler neither folds away nor assumes anything about.
#[inline(always)]
pub(crate) fn opaque<T: Copy>(place: &T) -> T {
    // SAFETY: a reference is valid to read.
    unsafe { ptr::read_volatile(place) }
}

/// Read its members through [`opaque`], or the compiler will take them for the zeros above.
#[inline(always)]
pub(crate) fn config() -> &'static Config {
    // SAFETY: `Config` holds only integers.
    unsafe { CONFIG.assume_init_ref() }
}

/// The verifier knows the answer, and removes the way that is not taken.
#[inline(always)]
pub(crate) fn reads_directly() -> bool {
    opaque(&config().cast_type) != 0
}

#[inline(always)]
pub(crate) fn offset(field: Field) -> u64 {
    opaque(&config().offsets[field as usize]).into()
}

#[inline(always)]
pub(crate) fn rule(call: u32) -> Option<Rule> {
    let rule = config().rules.get(call as usize)?;
    // SAFETY: a rule is eight bytes of integers, and the table is aligned to eight.
    Some(unsafe { core::mem::transmute::<u64, Rule>(ptr::from_ref(rule).cast::<u64>().read_volatile()) })
}

#[inline(always)]
pub(crate) fn uring_request(context: &RawTracePointContext) -> Kernel {
    // The verifier allows a context to be read only at constant offsets.
    let argument = context.as_ptr() as u64 + u64::from(opaque(&config().uring_request)) * 8;
    Kernel(argument).pointer_at(0)
}

/// Integers and arrays of them: types that any bytes are a value of.
pub(crate) trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for u16 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl<T: Plain, const N: usize> Plain for [T; N] {}

/// Something that is passed to a separately verified function, as the plain integer that it must be.
pub(crate) trait Word {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! words {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl Word for $type {
            #[inline(always)]
            fn to_word(self) -> u64 { $to(self) }
            #[inline(always)]
            fn from_word(word: u64) -> Self { $from(word) }
        }
    )*};
}
words! {
    u32: u64::from, |word| word as u32;
    u64: u64::from, u64::from;
    Kernel: |Kernel(word)| word, Kernel;
    User: |User(word)| word, User;
}

/// An address in the kernel. Reading a bad one gives zeros.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kernel(pub u64);

impl Kernel {
    #[inline(always)]
    pub(crate) fn task() -> Self {
        // SAFETY: the helper takes nothing.
        Self(unsafe { helpers::bpf_get_current_task() })
    }

    #[inline(always)]
    pub(crate) fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub(crate) fn at(self, offset: u64) -> Self {
        Self(self.0.wrapping_add(offset))
    }

    #[inline(always)]
    pub(crate) fn read<T: Plain>(self) -> T {
        if size_of::<T>() <= 8 && reads_directly() {
            // SAFETY: the loader has made this a call of `bpf_rdonly_cast`, which the kernel replaces with a move.
            let cast =
                unsafe { core::mem::transmute::<usize, extern "C" fn(u64, u64) -> *const u8>(CAST as usize) };
            return Typed(cast(self.0, opaque(&config().cast_type))).load(0);
        }
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the helper fills the whole value, with zeros if it faults.
        unsafe {
            helpers::bpf_probe_read_kernel(value.as_mut_ptr().cast(), size_of::<T>() as u32, self.0 as _);
            value.assume_init()
        }
    }

    #[inline(always)]
    pub(crate) fn pointer_at(self, offset: u64) -> Self {
        Self(self.at(offset).read())
    }

    #[inline(always)]
    pub(crate) fn get<T: Plain>(self, field: Field) -> T {
        self.at(offset(field)).read()
    }

    #[inline(always)]
    pub(crate) fn follow(self, field: Field) -> Self {
        Self(self.get(field))
    }
}

/// An address in the current process.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct User(pub u64);

impl User {
    #[inline(always)]
    pub(crate) fn read<T: Plain>(self) -> Option<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the helper fills the whole value, with zeros if it faults.
        unsafe {
            let status =
                helpers::bpf_probe_read_user(value.as_mut_ptr().cast(), size_of::<T>() as u32, self.0 as _);
            (status == 0).then(|| value.assume_init())
        }
    }
}

/// A pointer whose type the verifier knows. Its members are read with plain loads, which cost a tenth
/// of a helper call.
#[derive(Clone, Copy)]
pub(crate) struct Typed(*const u8);

impl Typed {
    #[inline(always)]
    fn load<T: Plain>(self, offset: u64) -> T {
        // SAFETY: the verifier checks the load against the struct's BTF, and makes a fault read as zero.
        unsafe { self.0.add(offset as usize).cast::<T>().read_volatile() }
    }

    #[inline(always)]
    pub(crate) fn get<T: Plain>(self, field: Field) -> T {
        self.load(offset(field))
    }

    #[inline(always)]
    pub(crate) fn follow(self, field: Field) -> Option<Self> {
        let pointer = self.get::<u64>(field) as *const u8;
        (!pointer.is_null()).then_some(Self(pointer))
    }
}

/// The current thread.
#[derive(Clone, Copy)]
pub(crate) struct Task(pub Typed);

impl Task {
    #[inline(always)]
    pub(crate) fn current() -> Self {
        // SAFETY: the helper takes nothing.
        Self(Typed(unsafe { helpers::bpf_get_current_task_btf() }.cast()))
    }

    #[inline(always)]
    fn registers(self) -> Typed {
        // SAFETY: the pointer came from `bpf_get_current_task_btf`.
        Typed(unsafe { helpers::bpf_task_pt_regs(self.0.0.cast_mut().cast()) } as _)
    }

    /// The kernel ignores the upper half of the register, so a server could put anything there.
    #[inline(always)]
    pub(crate) fn call(self) -> u32 {
        self.registers().load(opaque(&config().registers.number).into())
    }

    /// The same, given the registers' address. With direct reads, a call that has no rule then needs no helper.
    #[inline(always)]
    pub(crate) fn call_in(self, registers: Kernel) -> u32 {
        if reads_directly() {
            registers.at(opaque(&config().registers.number).into()).read()
        } else {
            self.call()
        }
    }

    #[inline(always)]
    pub(crate) fn copy_arguments(self, to: &mut [u64; 8]) {
        let (registers, offsets) = (self.registers(), &config().registers.arguments);
        macro_rules! unrolled {
            ($($index:literal)*) => { $(to[$index] = registers.load(opaque(&offsets[$index]).into());)* };
        }
        unrolled!(0 1 2 3 4 5);
    }

    #[inline(always)]
    pub(crate) fn is_foreign(self, call: u32) -> bool {
        let layout = &config().registers;
        let compat = self.0.load::<u32>(opaque(&layout.compat_word).into()) & opaque(&layout.compat_mask);
        // A return from a signal handler sets the number to -1.
        compat != 0 || (call & opaque(&layout.foreign_mask) != 0 && call as i32 > 0)
    }

    #[inline(always)]
    pub(crate) fn is_killed_by_seccomp(self) -> bool {
        const SECCOMP_MODE_DEAD: u32 = 3;
        offset(Field::TaskSeccompMode) != u64::from(ABSENT)
            && self.0.get::<u32>(Field::TaskSeccompMode) == SECCOMP_MODE_DEAD
    }
}
