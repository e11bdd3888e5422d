//! Every size, count and wait of the driver. `docs/limits.md` lists those that a user can meet, and links here.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// The bytes of one line, HTTP body or event.
pub(super) const MESSAGE_BYTES: usize = 16 * MIB;
/// The nesting of one message. It leaves room for our own wrapping below a JSON parser's usual 128.
pub(super) const MESSAGE_DEPTH: usize = 100;
/// The memory that one message may take once parsed.
pub(super) const MESSAGE_MEMORY: usize = 64 * MIB;
/// The memory that all of a server's messages may take.
pub(super) const SESSION_MEMORY: usize = 256 * MIB;
/// The notifications, requests and stray lines that are kept in one window.
pub(super) const CHATTER_LINES: usize = 5_000;
/// The lines of one window after which we stop listening.
pub(super) const FLOOD_LINES: usize = 50_000;
/// Messages waiting for a server that does not read them.
pub(super) const OUTBOX: usize = 256;

/// Tools, resources or prompts in one listing.
pub(super) const DEFINITIONS: usize = 2_000;
pub(super) const PAGES: usize = 500;
/// Pages in a row that bring nothing new under a cursor that was given before, after which a listing has ended.
pub(super) const BARREN_PAGES: usize = 3;
/// Listings that are made between calls because the server announced a change.
pub(super) const RELISTS: usize = 10;
/// Rounds of calling what the round before brought to light.
pub(super) const ROUNDS: usize = 5;
/// Results that are kept for a server which asked for them as tasks.
pub(super) const OWN_TASKS: usize = 32;
/// Tools that our model uses in one answer to a sampling request.
pub(super) const SAMPLED_TOOLS: usize = 16;
/// Times that a request is sent again with the input that the server asked for.
pub(super) const INPUT_ROUNDS: usize = 8;
/// Sign-ins that are made in one launch or call.
pub(super) const SIGN_INS: usize = 3;
/// Listening ports that are tried for MCP.
pub(super) const PORTS: usize = 4;
/// Listening ports that are asked as a stranger would.
pub(super) const KNOCKED_PORTS: usize = 32;
/// Ports, paths and transports that are tried in all.
pub(super) const ENDPOINTS: usize = 40;

/// Launches spent on learning what a server needs.
pub(super) const LAUNCHES: usize = 12;
/// Ways of serving HTTP, and limits to a folder, that are taken from a README.
pub(super) const OTHER_SETTINGS: usize = 3;
/// Variables that are learnt from one complaint or one example.
pub(super) const VARIABLES: usize = 12;
/// Examples that are taken from a README.
pub(super) const EXAMPLES: usize = 40;
/// Lines of stderr that a gap quotes.
pub(super) const STDERR_LINES: usize = 12;
/// Characters of each.
pub(super) const STDERR_WIDTH: usize = 300;

/// Work that begins this soon after a reply trails it.
pub(super) const HORIZON: Duration = Duration::from_millis(300);
/// How long trailing work may go on.
pub(super) const TRAIL: Duration = Duration::from_secs(2);
/// A server that has slept this long is waiting. It is also the longest pause between two samples.
pub(super) const IDLE_AFTER: Duration = Duration::from_millis(50);
/// How many times faster than real time the clock runs for a server that stirs without working.
pub(super) const STIRRING_RATE: u32 = 8;
/// The shortest jump of a server's clock, and the shortest pause between two samples.
pub(super) const TICK: Duration = Duration::from_millis(2);
/// The real time that a wait lasts before it is lost, however far the server's clock has jumped.
pub(super) const DELIVERY: Duration = Duration::from_secs(1);
/// How far the clock runs on before each launch is ended.
pub(super) const LONG_SLEEP: Duration = Duration::from_hours(26);
/// The same for the last launch, and for install scripts. Node's timers last 25 days at most.
pub(crate) const LONGEST_SLEEP: Duration = Duration::from_hours(32 * 24);
/// Timers that are run one by one in a wait. Later ones are run many at a time.
pub(super) const TIMERS: usize = 8;
/// The same at the end of the first launch, for code that counts its timer's ticks.
pub(super) const COUNTED_TIMERS: usize = 100;
/// The CPU time in one wait after which timers are no longer run one by one.
pub(super) const TIMERS_WORK: Duration = Duration::from_secs(1);
/// Times that each tool is called again, to wake a counter.
pub(super) const REPEATS: u32 = 10;
/// A call that takes this long to fail is not repeated.
pub(super) const SLOW_FAILURE: Duration = Duration::from_secs(1);
/// The server's files that are put back as they were before each trial, and the bytes of each.
pub(super) const SNAPSHOT_FILES: usize = 500;
pub(super) const SNAPSHOT_BYTES: usize = 256 << 10;
/// A server that sleeps this long, with no timer that could wake it in time, will never answer.
pub(super) const STUCK: Duration = Duration::from_secs(2);
/// The time for a call that reports progress, or becomes a task.
pub(super) const LONG_CALL: Duration = Duration::from_secs(60);
/// The longest pause between two polls of a task, whatever the server suggests.
pub(super) const POLL_PAUSE: Duration = Duration::from_secs(2);
/// However loaded the machine, a wait ends after this many times its limit.
pub(super) const LOAD_FACTOR: u32 = 10;

/// Values in one call's arguments. It bounds a schema that is recursive or vast.
pub(super) const ARGUMENT_VALUES: usize = 300;
/// Their nesting.
pub(super) const ARGUMENT_DEPTH: usize = 16;
/// The nesting below which optional properties are left out.
pub(super) const OPTIONAL_DEPTH: usize = 2;
/// Characters of one text that we make, and of a pattern that we read.
pub(super) const TEXT_LENGTH: usize = 2_000;
/// Characters of a description or an error that are searched for hints.
pub(super) const HINT_LENGTH: usize = 8_000;

/// Tools that are called.
pub(super) const TOOLS: usize = 500;
/// Resources that are read, and prompts that are fetched.
pub(super) const READS: usize = 100;
/// Resources that are read because a reply links to them.
pub(super) const LINKS: usize = 500;
/// Calls that are spent on making a tool work, with its required arguments and again with its optional ones.
pub(super) const GUESSES: usize = 10;
/// Characters of a reply that are searched for ids, and for what was wrong with an answer.
pub(super) const COMPLAINT_LENGTH: usize = 64_000;
/// Ids and names that are kept from replies.
pub(super) const HANDLES: usize = 2_000;
/// The wait before one more try of a call that the server's own rate limit refused.
pub(super) const RATE_PAUSE: Duration = Duration::from_millis(1100);
/// The wait for a server to dial again a port that has just been opened for it.
pub(super) const RECONNECT: Duration = Duration::from_secs(5);
/// Arguments, or hosts, of one tool that each kind of probe is tried on.
pub(super) const PROBED_ARGUMENTS: usize = 6;
/// Launches after a hang or a crash.
pub(super) const RESTARTS: usize = 25;
/// The time for all of a server's calls.
pub(super) const CALLING: Duration = Duration::from_secs(15 * 60);
