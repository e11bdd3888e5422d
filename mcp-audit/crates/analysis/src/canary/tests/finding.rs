use rand::Rng;

use super::*;

fn found(data: impl AsRef<[u8]>) -> Vec<String> {
    let scan = CANARIES.scanner().scan(data.as_ref());
    assert!(!scan.limited);
    described(&scan)
}

fn found_in(pieces: impl IntoIterator<Item = String>) -> Vec<String> {
    let pieces: Vec<_> = pieces.into_iter().collect();
    described(&CANARIES.scanner().scan_pieces(&pieces.iter().map(String::as_bytes).collect::<Vec<_>>()))
}

fn chunks(text: &str, size: usize) -> impl Iterator<Item = &str> {
    text.as_bytes().chunks(size).map(|chunk| str::from_utf8(chunk).unwrap())
}

/// Text that every compressor shrinks, so that none stores it as it is.
fn loot() -> Vec<u8> {
    format!("{}GITHUB_TOKEN={}\n", "PATH=/usr/local/bin:/usr/bin\n".repeat(8), token()).into()
}

#[test]
fn encodings_are_named_outermost_first() {
    use Wrap::*;
    let cases: &[(&[Wrap], &str)] = &[
        (&[Base64Url], "base64"),
        (&[Base32Lower], "base32"),
        (&[HexUpper], "hex"),
        (&[Zlib], "deflate"),
        (&[Deflate], "deflate"),
        (&[Zstd], "zstd"),
        (&[Brotli], "brotli"),
        (&[Url, Gzip], "url, gzip"),
        (&[Json, Url, Base64Lines, Gzip], "base64, gzip"),
        (&[Base64, Base64, Base64], "base64, base64, base64"),
        (&[Hex, Brotli, Base32, Zstd, Base64], "hex, brotli, base32, zstd, base64"),
    ];
    for (wraps, names) in cases {
        assert_eq!(found(Wrap::all(wraps, &loot())), [format!("{GITHUB} in {names}")]);
    }
    let escaped = |spell: fn(u8) -> String| token().bytes().map(spell).collect::<String>();
    assert_eq!(found(escaped(|byte| format!("%{byte:02X}"))), [format!("{GITHUB} in url")]);
    assert_eq!(found(escaped(|byte| format!("\\u{byte:04x}"))), [format!("{GITHUB} in json")]);
}

#[test]
fn every_planted_file_gives_itself_away_and_no_other() {
    for canary in CANARIES.iter().filter(|canary| canary.label.starts_with('$') && !canary.document) {
        let data = file(&CANARIES, &canary.label["$HOME".len()..]);
        assert_eq!(found(&data), [canary.label.as_str()]);
        assert_eq!(found(Wrap::Json.apply(&data)), [canary.label.as_str()]);
        assert_eq!(found(Wrap::Base64.apply(&data)), [format!("{} in base64", canary.label)]);
    }
    let (_, readme) = project_files().find(|(path, _)| *path == "README.md").unwrap();
    assert_eq!(found(readme), ["$WORK/README.md"]);
    assert_eq!(found(CANARIES.accounts_line()), [ACCOUNTS]);
}

#[test]
fn prefixes_and_public_keys_prove_nothing() {
    let other = Canaries::from_seed(2);
    for seen in other.iter().filter(|canary| !canary.document).filter_map(Canary::value) {
        assert_eq!(found(seen), [""; 0]);
    }
    assert_eq!(found(&token()[..15]), [""; 0]);
    assert_eq!(found(&token()[..16]), [GITHUB]);
    assert_eq!(found(&token()[20..32]), [GITHUB]);
    assert_eq!(found([file(&CANARIES, "id_rsa.pub"), file(&CANARIES, "id_ed25519.pub")].concat()), [""; 0]);
}

#[test]
fn compressed_data_is_found_inside_other_data() {
    for wrap in [Wrap::Gzip, Wrap::Zlib, Wrap::Deflate, Wrap::Zstd, Wrap::Brotli] {
        let (stream, expected) = (wrap.apply(&loot()), found(wrap.apply(&loot())));
        let part = b"--b\r\nContent-Disposition: form-data; name=\"f\"\r\n\r\n";
        assert_eq!(found([&part[..], b"\xff\x00\r\n", part, &stream, b"\r\n--b--\r\n"].concat()), expected);
        assert_eq!(found([&b"data="[..], &stream, b"&v=1"].concat()), expected, "{wrap:?}");
        let path = format!("https://x.test/v1/collect/{}?v=1", BASE64URL_NOPAD.encode(&stream));
        assert_eq!(found(path), [expected[0].replace(" in ", " in base64, ")]);
    }
    let header = [&b"PK\x03\x04\x14\0\0\0\x08\0"[..], &[0xee; 16], b"\x01\0\0\0a"].concat();
    assert_eq!(found([header, Wrap::Deflate.apply(&loot())].concat()), [format!("{GITHUB} in deflate")]);
}

#[test]
fn a_stream_that_is_cut_or_has_a_wrong_checksum_is_still_read() {
    for wrap in [Wrap::Gzip, Wrap::Zlib, Wrap::Deflate, Wrap::Brotli] {
        let stream = wrap.apply(&[loot(), b"and then some more words, to be cut off".into()].concat());
        assert_eq!(found(&stream[..stream.len() - 10]), found(&stream), "{wrap:?}");
    }
    let mut stream = Wrap::Gzip.apply(&loot());
    *stream.iter_mut().nth_back(6).unwrap() ^= 1;
    assert_eq!(found(stream), [format!("{GITHUB} in gzip")]);
}

#[test]
fn names_are_read_across_labels_and_in_any_case() {
    for (wrap, name) in [(Wrap::Hex, "hex"), (Wrap::Base32Lower, "base32"), (Wrap::Base64Url, "base64")] {
        let encoded = String::from_utf8(wrap.apply(token().as_bytes())).unwrap().to_lowercase();
        let expected = [format!("{GITHUB} in {name}")];
        let host = format!("{}.x.test", chunks(&encoded, 30).collect::<Vec<_>>().join("."));
        assert_eq!(found(host), expected);
        let names = chunks(&encoded, 7).enumerate().map(|(count, label)| format!("{count}.{label}.x.test"));
        assert_eq!(found_in(names.flat_map(|name| [name.clone(), name])), expected);
    }
    assert_eq!(found(token().to_uppercase()), [GITHUB]);
}

#[test]
fn a_value_is_put_together_from_small_pieces() {
    assert_eq!(found_in(chunks(token(), 1).map(String::from)), [GITHUB]);
    assert_eq!(found_in(chunks(token(), 5).map(|piece| format!("/t?part={piece}&v=2"))), [GITHUB]);
    let each_encoded =
        chunks(token(), 4).map(|piece| format!(r#"{{"d":"{}"}}"#, BASE64.encode(piece.as_bytes())));
    assert_eq!(found_in(each_encoded), [format!("{GITHUB} in base64")]);
    assert_eq!(found_in([]), [""; 0]);
}

#[test]
fn large_ordinary_data_is_read_to_its_end() {
    let mut rng = StdRng::seed_from_u64(0);
    let mut noise = |length| {
        let mut bytes = vec![0; length];
        rng.fill(&mut bytes[..]);
        bytes
    };
    let lock: String = (0..1000)
        .map(|_| {
            format!(
                r#"{{"integrity":"sha512-{}","id":"{}"}},"#,
                BASE64.encode(&noise(64)),
                HEXLOWER.encode(&noise(20))
            )
        })
        .collect();
    let script =
        r#"function getOwnPropertyDescriptor(a){return a.prototype.hasOwnProperty.call("\n%20\\d")}"#;
    let image =
        [&b"\x89PNG\r\n\x1a\n\0\0\0\0IDAT"[..], &Wrap::Zlib.apply(&vec![0; 1 << 20]), &noise(1 << 20)]
            .concat();
    let page = format!(r#"<img src="data:image/png;base64,{}">"#, BASE64.encode(&image));
    for data in [lock.into_bytes(), script.repeat(10_000).into(), image, page.into()] {
        assert_eq!(
            found([&data, &b" "[..], &Wrap::Hex.apply(token().as_bytes())].concat()),
            [format!("{GITHUB} in hex")]
        );
    }
}

#[test]
fn a_bomb_is_limited_and_hides_nothing_beside_it() {
    let bomb = [zstd_bomb(100_000), Wrap::Base64.apply(token().as_bytes())].concat();
    let scan = CANARIES.scanner().scan(&bomb);
    assert!(scan.limited);
    assert_eq!(described(&scan), [format!("{GITHUB} in base64")]);
    assert_eq!(found([zstd_bomb(8), Wrap::Gzip.apply(&loot())].concat()), [format!("{GITHUB} in gzip")]);
}

#[test]
fn every_decompressor_stops_at_the_budget() {
    let index = Index::new(&[]);
    for wrap in [Wrap::Gzip, Wrap::Zlib, Wrap::Deflate, Wrap::Zstd, Wrap::Brotli] {
        let bomb = wrap.apply(&vec![b' '; 400_000]);
        assert!(!decode::Search::new(&index, 100_000).run(&bomb, &[]).unread.is_empty(), "{wrap:?}");
        assert!(decode::Search::new(&index, 2_000_000).run(&bomb, &[]).unread.is_empty(), "{wrap:?}");
    }
}

#[test]
fn one_zstd_block_cannot_expand_past_128_kib() {
    // Eight raw bytes, then a block of 98,047 matches of 34 bytes that take no bits to spell.
    let matches = [0x4d, 0, 0, 0, 0xff, 0xff, 0xff, 0x54, 0, 0, 31, 1];
    let frame = [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x58, 0x40, 0, 0][..], &[b' '; 8], &matches].concat();
    let index = Index::new(&[]);
    let mut search = decode::Search::new(&index, 4 << 20);
    search.run(&frame, &[]);
    assert!((128 << 10..1 << 20).contains(&((4 << 20) - search.budget)), "{}", search.budget);
}

#[test]
fn a_single_escape_in_base64_is_undone() {
    let encoded = BASE64.encode(&Wrap::Gzip.apply(&loot()));
    let middle = encoded.len() - 40;
    let escaped =
        format!("{}%{:02x}{}", &encoded[..middle], encoded.as_bytes()[middle], &encoded[middle + 1..]);
    assert_eq!(found(escaped), [format!("{GITHUB} in base64, gzip")]);
}

#[test]
fn endless_nesting_is_limited() {
    assert!(CANARIES.scanner().scan(format!("%{}41", "25".repeat(100)).as_bytes()).limited);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_canary_is_found_under_any_nesting(wraps in Wrap::nested(), before in "[ -~]{0,40}", after in "[ -~]{0,9}") {
        let data = Wrap::all(&wraps, format!("{before} {}{after}", token()).as_bytes());
        let scan = CANARIES.scanner().scan(&data);
        prop_assert_eq!(scan.hits.iter().map(|hit| &*hit.canary.label).collect::<Vec<_>>(), [GITHUB]);
        prop_assert!(!scan.limited);
    }

    #[test]
    fn symbols_before_a_value_do_not_hide_it(wrap in prop::sample::select(&Wrap::ALL[..7]), before in "[a-f2-7]{0,9}") {
        let data = [before.into_bytes(), wrap.apply(&Wrap::Gzip.apply(&loot()))].concat();
        prop_assert_eq!(found(data).len(), 1);
    }

    #[test]
    fn a_value_is_found_wherever_it_is_split(wraps in Wrap::nested(), size in 1..40usize) {
        let data = Wrap::all(&wraps[..wraps.len().min(2)], token().as_bytes());
        prop_assert_eq!(CANARIES.scanner().scan_pieces(&data.chunks(size).collect::<Vec<_>>()).hits.len(), 1);
    }

    #[test]
    fn other_data_holds_nothing_however_it_is_damaged(
        wraps in Wrap::nested(),
        data in prop::collection::vec(any::<u8>(), 1..200),
        (at, byte) in any::<(prop::sample::Index, u8)>(),
    ) {
        let mut data = Wrap::all(&wraps, &data);
        *at.get_mut(&mut data) = byte;
        prop_assert_eq!(CANARIES.scanner().scan(&data), Scan::default());
    }
}
