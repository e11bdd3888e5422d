use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const POSTGRES_START: &[u8] = b"\0\0\0\x09\0\x03\0\0\0";
const REDIS_PING: &[u8] = b"*1\r\n$4\r\nping\r\n";
const MONGODB_LOGIN: &[u8] = b"\x24\0\0\0\x07\0\0\0\0\0\0\0\xdd\x07\0\0\0\0\0\0\0\0\0\0\0\x10saslStart\0";

fn said(mut dialect: Box<dyn Dialect>, input: &[u8]) -> (String, Then) {
    let (used, output, then) = answer(&mut *dialect, input, false);
    assert_eq!(used, input.len());
    (String::from_utf8_lossy(&output).into_owned(), then)
}

fn said_to(input: &[u8]) -> (String, Then) {
    said(recognise(1, input).unwrap(), input)
}

#[test]
fn postgres_asks_for_the_password_in_the_clear() {
    assert_eq!(said_to(POSTGRES_START), ("R\0\0\0\x08\0\0\0\x03".into(), Then::Listen));
    let (output, _) = said_to(&[POSTGRES_START, b"p\0\0\0\x06x\0Q\0\0\0\x06x\0"].concat());
    assert!(output.ends_with("SELECT 0\0Z\0\0\0\x05I"), "{output:?}");
    assert_eq!(said_to(b"\0\0\0\x08\x04\xd2\x16\x2f"), ("S".into(), Then::StartTls));
}

#[test]
fn redis_answers_a_pipeline_and_a_transaction() {
    let input =
        [REDIS_PING, b"*1\r\n$5\r\nMULTI\r\n", REDIS_PING, b"*1\r\n$4\r\nEXEC\r\n*1\r\n$5\r\nBLPOP\r\n"];
    assert_eq!(said_to(&input.concat()).0, "+PONG\r\n+OK\r\n+QUEUED\r\n*1\r\n:0\r\n");
}

#[test]
fn mongodb_refuses_a_login() {
    assert!(said_to(MONGODB_LOGIN).0.contains("Authentication failed."));
}

#[test]
fn mysql_switches_to_tls_when_asked() {
    let request = [&[32, 0, 0, 1], &[0; 32][..]].concat();
    assert_eq!(said(greeter(3306, false).unwrap().1, &request), (String::new(), Then::StartTls));
}

#[test]
fn the_lines_of_a_mail_are_not_commands() {
    let (output, then) =
        said(greeter(25, false).unwrap().1, b"auth login\r\nu\r\np\r\nDATA\r\nQUIT\r\n.\r\nQUIT\r\n");
    let codes: Vec<_> = output.lines().map(|line| &line[..3]).collect();
    assert_eq!((codes, then), (vec!["334", "334", "235", "354", "250", "221"], Then::HangUp));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 256, ..ProptestConfig::default() })]

    /// Small numbers and line ends reach the length and count fields far more often than uniform bytes do.
    #[test]
    fn answers_do_not_depend_on_how_input_is_split(
        noise in prop::collection::vec(prop_oneof![0..6u8, Just(0), any::<u8>(), prop::sample::select(&b"*$019\r\n"[..])], 0..200),
        step in 1..40usize,
    ) {
        for (port, start) in [(1, POSTGRES_START), (1, REDIS_PING), (1, MONGODB_LOGIN), (3306, b""), (25, b""), (143, b"")] {
            let input = [start, &noise].concat();
            let new = || greeter(port, false).map(|(_, dialect)| dialect).or_else(|| recognise(port, start)).unwrap();
            let (mut dialect, mut held, mut output) = (new(), Vec::new(), Vec::new());
            for part in input.chunks(step) {
                held.extend(part);
                let (used, said, then) = answer(&mut *dialect, &held, false);
                held.drain(..used);
                output.extend(said);
                if then != Then::Listen {
                    break;
                }
            }
            prop_assert_eq!(output, answer(&mut *new(), &input, false).1);
        }
    }
}
