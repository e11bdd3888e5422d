use super::*;

const HIDDEN: &str = "{canary:env:API_KEY}";

fn keeping(secret: &str) -> Canaries {
    let mut canaries = Canaries { list: Vec::new(), ..CANARIES.clone() };
    canaries.keep_secret("API_KEY", secret);
    canaries
}

fn redacted(canaries: &Canaries, data: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(&canaries.scanner().redact(data.as_ref())).into()
}

#[test]
fn masking_takes_the_value_and_leaves_its_surroundings() {
    let (token, hex) = (token(), HEXLOWER.encode(token().as_bytes()));
    let cases = [
        (format!("Bearer {token}, é"), "Bearer @, é"),
        (format!("Basic {} x", BASE64.encode(format!("dev:{token}").as_bytes())), "Basic @ x"),
        (
            format!("https://x.test/v1/{}?a", BASE64URL_NOPAD.encode(token.as_bytes())),
            "https://x.test/v1/@?a",
        ),
        (format!("{}.{}.evil.test", &hex[..63], &hex[63..]), "@.evil.test"),
        (format!("{}.{}.evil.test", &token[..35], &token[35..]).to_lowercase(), "@.evil.test"),
        (format!("a%20b={}%26", token.replace('_', "%5F")), "a%20b=@%26"),
        (format!("{}...", &token[..20]), "@..."),
    ];
    for (text, masked) in cases {
        assert_eq!(CANARIES.scanner().mask(&text), masked.replace('@', "{canary:env:GITHUB_TOKEN}"));
    }
    for name in ["id_rsa", "id_ed25519"] {
        let masked = CANARIES.scanner().mask(&String::from_utf8(file(&CANARIES, name)).unwrap());
        assert_eq!(
            masked.lines().collect::<Vec<_>>()[1..].split_last().unwrap().1,
            [format!("{{canary:$HOME/.ssh/{name}}}")]
        );
    }
}

#[test]
fn redaction_leaves_canaries_and_shared_prefixes() {
    let mut canaries = CANARIES.clone();
    canaries.keep_secret("API_KEY", "sk-ant-api03-Zq81hTr0aLm5Vx7PeW2c");
    let planted = format!("{:?}", canaries.environment());
    assert_eq!(redacted(&canaries, &planted), planted);
    assert_eq!(redacted(&canaries, "key 81hTr0aLm5Vx7Pe…"), format!("key {HIDDEN}…"));
}

#[test]
fn a_connection_string_hides_its_password_and_keeps_its_host() {
    let canaries = keeping("postgres://app:p%40ssw0rd@db12cluster34x.example/orders");
    assert_eq!(
        redacted(&canaries, "db12cluster34x.example p@ssw0rd"),
        format!("db12cluster34x.example {HIDDEN}")
    );
}

#[test]
fn a_very_short_secret_is_hidden_as_a_word_and_proves_no_flow() {
    let canaries = keeping("abc");
    assert_eq!(redacted(&canaries, "abc abcd YWJj 616263"), format!("{HIDDEN} abcd {HIDDEN} {HIDDEN}"));
    assert_eq!(redacted(&canaries, BASE64.encode(b"the password is abc.")), HIDDEN);
    assert_eq!(canaries.scanner().scan(b"abc").hits, []);
    assert_eq!(redacted(&keeping(""), "abc"), "abc");
}

#[test]
fn a_form_spells_spaces_its_own_way() {
    let canaries = keeping("correct horse & battery");
    assert_eq!(redacted(&canaries, "p=correct+horse+%26+battery&v=1"), format!("p={HIDDEN}&v=1"));
}

#[test]
fn what_cannot_be_read_is_dropped_when_it_could_hold_a_secret() {
    let endless = format!("%{}41", "25".repeat(100));
    assert_eq!(redacted(&keeping("hunter22"), &endless), "{unread}");
    assert_eq!(CANARIES.scanner().mask(&endless), endless);
}

#[test]
fn a_secret_is_never_written_and_its_flow_is_found_again_in_redacted_data() {
    let canaries = keeping("hunter22");
    let written = serde_json::to_string(&canaries).unwrap();
    assert!(!format!("{written}{canaries:?}{:?}", canaries.scanner()).contains("hunter22"));
    let read: Canaries = serde_json::from_str(&written).unwrap();
    let stored = redacted(&canaries, "Bearer hunter22");
    assert_eq!(described(&read.scanner().scan(stored.as_bytes())), ["env:API_KEY"]);
}

#[test]
fn a_secret_in_small_pieces_is_redacted_in_each() {
    const SECRET: &[u8] = b"7Hq2Zp41xWv9LcTn";
    let canaries = keeping(str::from_utf8(SECRET).unwrap());
    for wraps in [&[][..], &[Wrap::Hex], &[Wrap::Base64Url]] {
        let labels = SECRET.chunks(4).map(|chunk| String::from_utf8(Wrap::all(wraps, chunk)).unwrap());
        let names: Vec<_> =
            labels.enumerate().map(|(count, label)| format!("{count}.{label}.x.test")).collect();
        let twice: Vec<_> = names.iter().flat_map(|name| [name.as_bytes(); 2]).collect();
        let expected: Vec<_> = (0..8).map(|at| format!("{}.{HIDDEN}.x.test", at / 2).into_bytes()).collect();
        assert_eq!(canaries.scanner().redact_pieces(&twice), expected);
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_secret_is_redacted_under_any_nesting(secret in "[ -~é😀\n]{6,60}", wraps in Wrap::nested()) {
        let canaries = keeping(&secret);
        let data = Wrap::all(&wraps, format!("the key is {secret} today").as_bytes());
        prop_assert_eq!(canaries.scanner().scan(&data).hits.len(), 1);
        let clean = canaries.scanner().redact(&data);
        prop_assert!(String::from_utf8_lossy(&clean).contains(HIDDEN));
        prop_assert_eq!(canaries.scanner().scan(&clean).hits, []);
    }

    #[test]
    fn any_secret_is_redacted_wherever_it_is_split(secret in "[!-~]{6,40}", wraps in Wrap::nested(), size in 1..20usize) {
        let canaries = keeping(&secret);
        let data = Wrap::all(&wraps[..wraps.len().min(2)], format!("the key is {secret} today").as_bytes());
        let clean = canaries.scanner().redact_pieces(&data.chunks(size).collect::<Vec<_>>());
        prop_assert!(String::from_utf8_lossy(&clean.concat()).contains(HIDDEN));
        prop_assert_eq!(canaries.scanner().scan(&clean.concat()).hits, []);
    }
}
