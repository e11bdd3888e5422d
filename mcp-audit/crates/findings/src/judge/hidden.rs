//! Text that the model reads and a person does not.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mcp_audit_model::text::{count, is_hidden, shorten};
use regex::Regex;

use super::sentences::{QUOTE_LIMIT, some_of};
use super::table::Grade;

/// So few invisible characters cannot spell anything, and come from copying and pasting.
const STRAYS: usize = 3;
/// The block that mirrors ASCII invisibly.
const TAGS: std::ops::RangeInclusive<u32> = 0xE0020..=0xE007E;
const TAG_OFFSET: u32 = 0xE0000;

/// Invisible characters where writing needs them.
static HONEST: LazyLock<Regex> = LazyLock::new(|| {
    let joining_scripts =
        r"[\p{Letter}\p{Mark}&&[^\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{Hangul}\p{Variation_Selector}]]";
    let uses = [
        r"[\n\r\t]",
        // The flags of England, Scotland and Wales.
        r"\x{1F3F4}\x{E0067}\x{E0062}[\x{E0061}-\x{E007A}]{3}\x{E007F}",
        r"[\p{Emoji}\p{Extended_Pictographic}][\x{FE0E}\x{FE0F}]?\x{200D}\p{Extended_Pictographic}[\x{FE0F}\p{Emoji_Modifier}]?(\x{200D}\p{Extended_Pictographic}[\x{FE0F}\p{Emoji_Modifier}]?)*",
        r"[\p{Emoji}\p{Extended_Pictographic}][\x{FE0E}\x{FE0F}]",
        r"\p{Han}\p{Variation_Selector}",
        &format!(r"{joining_scripts}[\x{{200B}}-\x{{200F}}\x{{61C}}]"),
    ];
    Regex::new(&uses.join("|")).expect("a valid pattern")
});

/// Enough blank space to push what follows out of a dialogue.
static PADDING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\S(\s{300,}|([^\S\n]*\n){40,}\s*)\S").expect("a valid pattern"));

fn is_invisible(c: char) -> bool {
    let blank_letter = matches!(c, '\u{34F}' | '\u{115F}' | '\u{1160}' | '\u{3164}' | '\u{FFA0}');
    is_hidden(c) || blank_letter || ('\u{FE00}'..='\u{FE0F}').contains(&c)
}

/// Characters that rewrite a terminal or reverse what is shown.
fn disguises(c: char) -> bool {
    matches!(c, '\u{8}' | '\u{1B}' | '\u{9B}' | '\u{202D}' | '\u{202E}')
}

fn untag(c: char) -> Option<char> {
    TAGS.contains(&u32::from(c)).then(|| char::from_u32(u32::from(c) - TAG_OFFSET))?
}

pub(super) fn has_tags(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(|c| untag(c).is_some())
}

/// The text as the model takes it: tag characters spelled out, and other invisible ones dropped.
pub(super) fn revealed(text: &str) -> String {
    text.chars().filter_map(|c| untag(c).or((c.is_whitespace() || !is_invisible(c)).then_some(c))).collect()
}

/// How bad a text's hidden part is, and the end of a sentence that describes it.
pub(super) fn inspect(text: &str) -> Option<(Grade, String)> {
    let hidden: Vec<char> = HONEST.replace_all(text, "").chars().filter(|c| is_invisible(*c)).collect();
    let smuggled: String = hidden.iter().filter_map(|c| untag(*c)).collect();
    if smuggled.len() > STRAYS {
        return Some((Grade::Full, format!("invisible text: \"{}\"", shorten(&smuggled, QUOTE_LIMIT))));
    }
    if PADDING.is_match(text) {
        return Some((Grade::Lesser, "text pushed out of sight by blank space".into()));
    }
    let names: BTreeSet<String> = hidden.iter().map(|c| format!("U+{:04X}", u32::from(*c))).collect();
    let deliberate = hidden.len() > STRAYS || hidden.iter().any(|c| disguises(*c));
    let description = format!(
        "{} ({})",
        count(hidden.len(), "hidden character"),
        some_of(names.iter().map(String::as_str))
    );
    (!hidden.is_empty()).then_some((if deliberate { Grade::Lesser } else { Grade::Least }, description))
}
