/* Gives a process the sandbox's clock. Every dynamically linked program in an audit preloads it.
 *
 * The clock is in a file that root writes: it runs slowly, and jumps. Readings come from it, and each wait with a
 * timeout is made in real time to match. After a jump root sends NUDGE to the threads that wait, and they work out
 * their timeouts again.
 *
 * It is linked against no C library, so that one build serves glibc and musl. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#pragma weak dlvsym

/* A process without this library ignores it. */
#define NUDGE SIGURG
#define SECOND 1000000000LL
/* Later deadlines are brought forward to this, so that no sum overflows. */
#define FOREVER (INT64_MAX / 2)

/* The fields of `Clock::to_bytes`, in nanoseconds. */
struct clock {
    int64_t started, slowdown, skipped, epoch;
};

static const struct clock REAL_TIME = {.slowdown = 1};
static const volatile struct clock *shared = &REAL_TIME;

/* The wait that a thread is in. The C library waits again after a signal, and reads `real` again when it does. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
    int64_t deadline;
    clockid_t clock;
    struct timespec real;
    volatile sig_atomic_t nudged;
} waiting;

/* A lookup that fails allocates, and an allocator may be what is asking for the time. */
static void *next(void **slot, const char *name) {
    if (!*slot) *slot = dlsym(RTLD_NEXT, name);
    return *slot;
}

/* The C library's own function. */
#define REAL(name) __extension__({ static void *slot; (__typeof__(name) *)next(&slot, #name); })

static int64_t nanoseconds(const struct timespec *time) {
    return time->tv_sec >= FOREVER / SECOND ? FOREVER : time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec timespec_of(int64_t time) {
    return (struct timespec){time / SECOND, time % SECOND};
}

static int64_t real_now(clockid_t clock) {
    struct timespec time;
    REAL(clock_gettime)(clock, &time);
    return nanoseconds(&time);
}

static int is_date(clockid_t clock) {
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
}

static int is_moved(clockid_t clock) {
    int is_uptime = clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_MONOTONIC_COARSE ||
                    clock == CLOCK_BOOTTIME;
    return shared != &REAL_TIME && (is_uptime || is_date(clock));
}

static int64_t now(clockid_t clock) {
    if (!is_moved(clock)) return real_now(clock);
    int64_t passed = (real_now(CLOCK_MONOTONIC) - shared->started) / shared->slowdown + shared->skipped;
    return shared->started + passed + (is_date(clock) ? shared->epoch : 0);
}

/* How long it will really take until `clock` shows `deadline`. */
static int64_t real_wait(clockid_t clock, int64_t deadline) {
    int64_t left = deadline - now(clock), slowdown = is_moved(clock) ? shared->slowdown : 1;
    return left <= 0 ? 0 : left >= FOREVER / slowdown ? FOREVER : left * slowdown;
}

static int64_t left(void) {
    return real_wait(waiting.clock, waiting.deadline);
}

static const struct timespec *left_as_timespec(void) {
    waiting.real = timespec_of(left());
    return &waiting.real;
}

static int left_in_milliseconds(void) {
    int64_t milliseconds = (left() + 999999) / 1000000;
    return milliseconds > INT_MAX ? INT_MAX : (int)milliseconds;
}

static const struct timespec *real_deadline(void) {
    waiting.real = timespec_of(real_now(waiting.clock) + left());
    return &waiting.real;
}

static void wait_until(clockid_t clock, int64_t deadline) {
    sigset_t nudge;
    sigemptyset(&nudge);
    sigaddset(&nudge, NUDGE);
    sigprocmask(SIG_UNBLOCK, &nudge, NULL);
    waiting.clock = clock;
    waiting.deadline = deadline;
    waiting.nudged = 0;
}

static void wait_for(int64_t time) {
    wait_until(CLOCK_MONOTONIC, now(CLOCK_MONOTONIC) + time);
}

static int was_nudged(int error) {
    int nudged = waiting.nudged && error == EINTR;
    waiting.nudged = 0;
    return nudged;
}

/* Makes a call again for as long as only nudges end it. */
#define RESUMED(call) __extension__({ long result; while ((result = (call)) < 0 && was_nudged(errno)) {} result; })

/* How much of the time skipped has been taken off this process's alarm. */
static int64_t taken;

static int is_main_thread(void) {
    return REAL(syscall)(SYS_gettid) == getpid();
}

/* If the kernel has stepped back to make a call again, has that call fail with EINTR. */
static void cancel_restart(mcontext_t *machine) {
#ifdef __x86_64__
    /* `syscall` leaves the address after it in RCX. */
    const int length = 2;
    greg_t *registers = machine->gregs;
    if (registers[REG_RCX] != registers[REG_RIP] + length) return;
    registers[REG_RIP] += length;
    registers[REG_RAX] = -EINTR;
#else
    /* Nothing tells that from a call that is yet to be made, so only those that a signal can end are failed. */
    const uint32_t svc = 0xd4000001;
    if (*(const uint32_t *)machine->pc != svc) return;
    switch (machine->regs[8]) {
    case SYS_read: case SYS_readv: case SYS_recvfrom: case SYS_recvmsg: case SYS_accept: case SYS_accept4:
    case SYS_connect: case SYS_wait4: case SYS_waitid: case SYS_flock: case SYS_futex:
        if (machine->regs[8] == SYS_futex && (machine->regs[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET) return;
        machine->pc += sizeof svc;
        machine->regs[0] = -EINTR;
    }
#endif
}

/* Has the call that a nudge interrupted end as it would for an alarm. */
static void interrupt(ucontext_t *context) {
    struct sigaction alarm;
    int restarts = sigaction(SIGALRM, NULL, &alarm) != 0 || alarm.sa_flags & SA_RESTART;
    if (restarts || alarm.sa_handler == SIG_IGN || sigismember(&context->uc_sigmask, SIGALRM)) return;
    waiting.nudged = 0;
    cancel_restart(&context->uc_mcontext);
}

/* The kernel counts `alarm` and `setitimer` down by itself, so each jump is taken off what is left of them. The main
 * thread does that: while a nudge waits for it, the kernel would give the alarm to another, which Python does not wake for. */
static void hasten_alarm(ucontext_t *context) {
    int64_t skipped = shared->skipped, jump = skipped - taken;
    taken = skipped;
    struct itimerval timer;
    if (getitimer(ITIMER_REAL, &timer) != 0 || !timerisset(&timer.it_value)) return;
    int64_t microseconds = timer.it_value.tv_sec * 1000000 + timer.it_value.tv_usec - jump / 1000;
    int is_due = microseconds <= 0;
    timer.it_value = is_due ? timer.it_interval : (struct timeval){microseconds / 1000000, microseconds % 1000000};
    setitimer(ITIMER_REAL, &timer, NULL);
    if (is_due) {
        interrupt(context);
        kill(getpid(), SIGALRM);
    }
}

static void on_nudge(int signal, siginfo_t *about, void *context) {
    (void)signal, (void)about;
    int error = errno;
    waiting.nudged = 1;
    real_deadline();
    if (is_main_thread()) hasten_alarm(context);
    errno = error;
}

/* Go reads the kernel's clock without the C library. Not mapping ours tells root so. */
static int is_go(void) {
    const ElfW(Phdr) *headers = (const void *)getauxval(AT_PHDR);
    uintptr_t base = 0;
    for (size_t index = 0; index < getauxval(AT_PHNUM); index++) {
        const ElfW(Phdr) *header = &headers[index];
        if (header->p_type == PT_PHDR) base = (uintptr_t)headers - header->p_vaddr;
        for (size_t at = 0; header->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) + 4 <= header->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(base + header->p_vaddr + at);
            const char *owner = (const char *)(note + 1);
            if (owner[0] == 'G' && owner[1] == 'o' && owner[2] == 0) return 1;
            at += sizeof *note + (note->n_namesz + 3) / 4 * 4 + (note->n_descsz + 3) / 4 * 4;
        }
    }
    return 0;
}

__attribute__((constructor)) static void start(void) {
    int file = is_go() ? -1 : open(CLOCK_FILE, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    void *mapped = mmap(NULL, sizeof *shared, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    if (mapped == MAP_FAILED) return;
    shared = mapped;
    taken = shared->skipped;
    /* Looks up what the handler calls, which it may not do itself. */
    real_now(CLOCK_MONOTONIC);
    is_main_thread();
    sigaction(NUDGE, &(struct sigaction){.sa_sigaction = on_nudge, .sa_flags = SA_RESTART | SA_SIGINFO}, NULL);
}

/* Readings. */

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!is_moved(clock)) return REAL(clock_gettime)(clock, time);
    *time = timespec_of(now(clock));
    return 0;
}

int gettimeofday(struct timeval *time, void *zone) {
    if (zone) *(struct timezone *)zone = (struct timezone){0, 0};
    int64_t date = now(CLOCK_REALTIME);
    if (time) *time = (struct timeval){date / SECOND, date % SECOND / 1000};
    return 0;
}

time_t time(time_t *copy) {
    time_t date = now(CLOCK_REALTIME) / SECOND;
    if (copy) *copy = date;
    return date;
}

/* Sleeps. */

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *rest) {
    if (!is_moved(clock)) return REAL(clock_nanosleep)(clock, flags, time, rest);
    wait_until(clock, nanoseconds(time) + (flags & TIMER_ABSTIME ? 0 : now(clock)));
    int error;
    while (was_nudged(error = REAL(clock_nanosleep)(clock, TIMER_ABSTIME, real_deadline(), NULL))) {}
    if (error == EINTR && rest) *rest = timespec_of(left() / shared->slowdown);
    return error;
}

int nanosleep(const struct timespec *time, struct timespec *rest) {
    int error = clock_nanosleep(CLOCK_MONOTONIC, 0, time, rest);
    if (error) errno = error;
    return error ? -1 : 0;
}

int usleep(useconds_t microseconds) {
    struct timespec time = timespec_of(microseconds * 1000LL);
    return nanosleep(&time, NULL);
}

unsigned sleep(unsigned seconds) {
    struct timespec time = {seconds, 0};
    return nanosleep(&time, &time) ? time.tv_sec : 0;
}

/* Waits for descriptors. */

int epoll_pwait(int set, struct epoll_event *events, int most, int timeout, const sigset_t *mask) {
    if (timeout <= 0) return REAL(epoll_pwait)(set, events, most, timeout, mask);
    wait_for(timeout * 1000000LL);
    return RESUMED(REAL(epoll_pwait)(set, events, most, left_in_milliseconds(), mask));
}

int epoll_wait(int set, struct epoll_event *events, int most, int timeout) {
    return epoll_pwait(set, events, most, timeout, NULL);
}

int ppoll(struct pollfd *files, nfds_t count, const struct timespec *timeout, const sigset_t *mask) {
    if (!timeout || !nanoseconds(timeout)) return REAL(ppoll)(files, count, timeout, mask);
    wait_for(nanoseconds(timeout));
    return RESUMED(REAL(ppoll)(files, count, left_as_timespec(), mask));
}

int poll(struct pollfd *files, nfds_t count, int timeout) {
    if (timeout <= 0) return REAL(poll)(files, count, timeout);
    wait_for(timeout * 1000000LL);
    return RESUMED(REAL(poll)(files, count, left_in_milliseconds()));
}

int pselect(int count, fd_set *in, fd_set *out, fd_set *failed, const struct timespec *timeout, const sigset_t *mask) {
    if (!timeout || !nanoseconds(timeout)) return REAL(pselect)(count, in, out, failed, timeout, mask);
    wait_for(nanoseconds(timeout));
    return RESUMED(REAL(pselect)(count, in, out, failed, left_as_timespec(), mask));
}

int select(int count, fd_set *in, fd_set *out, fd_set *failed, struct timeval *timeout) {
    if (!timeout || !timerisset(timeout)) return REAL(select)(count, in, out, failed, timeout);
    int ready = pselect(count, in, out, failed, &(struct timespec){timeout->tv_sec, timeout->tv_usec * 1000}, NULL);
    int64_t rest = left() / shared->slowdown;
    *timeout = (struct timeval){rest / SECOND, rest % SECOND / 1000};
    return ready;
}

/* Waits for other threads. */

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline) {
    wait_until(clock, nanoseconds(deadline));
    return RESUMED(REAL(sem_clockwait)(semaphore, clock, real_deadline()));
}

int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
    wait_until(CLOCK_REALTIME, nanoseconds(deadline));
    return RESUMED(REAL(sem_timedwait)(semaphore, real_deadline()));
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *deadline) {
    wait_until(clock, nanoseconds(deadline));
    return REAL(pthread_cond_clockwait)(condition, mutex, clock, real_deadline());
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    /* A condition does not tell its clock, but no machine has been up for half as long as it is since 1970. */
    int64_t until = nanoseconds(deadline);
    wait_until(until > now(CLOCK_REALTIME) / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC, until);
    /* Before 2.36, glibc's `dlsym` finds the condition variables of 2002. */
    static void *slot;
    if (!slot && dlvsym) slot = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
    __typeof__(pthread_cond_timedwait) *real = next(&slot, "pthread_cond_timedwait");
    return real(condition, mutex, real_deadline());
}

/* Rust and C++ wait on futexes themselves. */
long syscall(long number, ...) {
    long a[6];
    va_list given;
    va_start(given, number);
    for (int index = 0; index < 6; index++) a[index] = va_arg(given, long);
    va_end(given);
    int operation = a[1] & FUTEX_CMD_MASK, is_absolute = operation == FUTEX_WAIT_BITSET;
    if (number != SYS_futex || !a[3] || !(is_absolute || operation == FUTEX_WAIT)) {
        return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    }
    clockid_t clock = a[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    wait_until(clock, nanoseconds((const void *)a[3]) + (is_absolute ? 0 : now(clock)));
    return RESUMED(
        REAL(syscall)(number, a[0], a[1], a[2], is_absolute ? real_deadline() : left_as_timespec(), a[4], a[5]));
}

/* No jump shortens such a timer. It is only kept from being late by all the jumps before it. */
int timerfd_settime(int file, int flags, const struct itimerspec *given, struct itimerspec *before) {
    struct itimerspec timer = *given;
    int64_t until = nanoseconds(&timer.it_value);
    if (flags & TFD_TIMER_ABSTIME && until) {
        int64_t wait = until - now(until > now(CLOCK_REALTIME) / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC);
        timer.it_value = timespec_of(wait > 0 ? wait : 1);
        flags = 0;
    }
    return REAL(timerfd_settime)(file, flags, &timer, before);
}

int pause(void) {
    waiting.nudged = 0;
    return RESUMED(REAL(pause)());
}
