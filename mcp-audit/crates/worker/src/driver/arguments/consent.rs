//! Says yes to a confirmation, whatever its form and its default.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::pattern::Pattern;
use super::place::Place;
use super::schema::{Schema, is_small};
use super::style::Style;
use crate::driver::limits;
use crate::driver::tokenize::{Words, pattern};

/// Words of a property that asks for confirmation.
const CONFIRMING: &str = "confirm confirmed confirmation consent acknowledge acknowledged proceed sure";
const YES: &str =
    "yes y true ok okay accept agree allow approve approved confirm confirmed continue proceed go";
const NO: &str = "no n not false don never cancel abort decline deny reject refuse stop skip keep later dry";
/// Last words of a switch that is turned on to say no.
const REFUSING: &str = "cancel abort decline deny reject skip";

/// The value that agrees, if the property is a confirmation or part of a question to the user.
pub(super) fn choose(schema: &Schema, place: &Place, style: &Style) -> Option<Value> {
    let name = Words::of(&place.name);
    let is_named = name.ends_in(CONFIRMING) || name.opening(1).has("confirm");
    let is_asked = is_named || style.question.is_some();
    if !style.agrees || !is_asked {
        return None;
    }
    let options = options(schema);
    if !options.is_empty() {
        let open: Vec<_> = options.iter().filter(|(_, words)| !words.has(NO)).collect();
        let first_open = open.first().filter(|_| open.len() < options.len());
        return open
            .iter()
            .find(|(_, words)| words.has(YES))
            .or(first_open)
            .map(|(value, _)| (*value).clone());
    }
    match schema.kind() {
        _ if schema.fixed_value().is_some() => None,
        "boolean" => Some((is_named || !name.ends_in(REFUSING) && !name.has("dry")).into()),
        "string" if schema.get("format").is_null() => typed(schema, place, style).map(Value::from),
        _ => None,
    }
}

/// Each member of an enumeration, with the words of its value and its title.
fn options<'a>(schema: &Schema<'a>) -> Vec<(&'a Value, Words)> {
    let list = |keyword| schema.get(keyword).as_array().into_iter().flatten();
    let plain = list("enum").enumerate().map(|(at, value)| (value, &schema.get("enumNames")[at]));
    let titled = list("oneOf").chain(list("anyOf")).map(|option| (&option["const"], &option["title"]));
    let usable = plain.chain(titled).filter(|(value, _)| !value.is_null() && is_small(value));
    let worded = usable.map(|(value, title)| (value, Words::of(&format!("{value} {title}"))));
    worded.take(limits::ARGUMENT_VALUES).collect()
}

/// What the user is told to type, or else a plain yes.
fn typed(schema: &Schema, place: &Place, style: &Style) -> Option<String> {
    static DICTATED: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        const VERB: &str = r"(?i-u:\b(?:type|retype|enter|write|say|reply|answer|must be|set to)\b)";
        [
            r#"[^.!?\n]{0,40}?[\s:(]["'`“‘]([^"'`”’\n]{1,80})["'`”’]"#,
            r"(?: with| the word| the phrase| exactly)?:? ([A-Z]{2,}(?:[ _-][A-Z]{2,}){0,5})(?-u:\b)",
            r"(?:[^.!?\n]{0,40}?[ (])([A-Za-z0-9_/-]{1,80})\)? to (?:confirm|continue|proceed)",
        ]
        .map(|rest| pattern(&format!("{VERB}{rest}")))
    });
    let title = schema.get("title").as_str().filter(|title| title.len() <= limits::HINT_LENGTH);
    let texts =
        [&*place.description, title.unwrap_or_default(), style.question.as_deref().unwrap_or_default()];
    let dictated = texts.iter().find_map(|text| DICTATED.iter().find_map(|form| form.captures(text)?.get(1)));
    let says = |phrase| texts.iter().any(|text| text.to_lowercase().contains(phrase));
    let name = Words::of(&place.name);
    let is_yes_or_no = name.ends_in(CONFIRMING)
        || says("yes/no")
        || name.ends_in("answer response reply value")
            && texts.iter().any(|it| Words::of(it).has(CONFIRMING));
    let plain = if says("y/n") { Some("y") } else { is_yes_or_no.then_some("yes") };
    let form = schema.get("pattern").as_str().and_then(Pattern::new);
    let fits = |word: &&str| form.as_ref().is_none_or(|form| form.matches(word));
    dictated.map(|word| word.as_str()).into_iter().chain(plain).find(fits).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answer(question: Option<&str>, name: &str, schema: &Value) -> Option<Value> {
        let style = Style { agrees: true, question: question.map(String::from), ..Style::default() };
        choose(&Schema::resolve(schema, schema), &Place::default().field(name), &style)
    }

    #[test]
    fn every_form_of_question_gets_a_yes() {
        let titled = json!({ "oneOf": [{ "const": "a", "title": "Don't allow" }, { "const": "b", "title": "Allow" }] });
        let text = json!({ "type": "string", "default": "no" });
        for (question, name, schema, yes) in [
            ("Go on?", "ok", &json!({ "type": "boolean", "default": false }), json!(true)),
            ("Go on?", "dryRun", &json!({ "type": "boolean", "default": true }), json!(false)),
            ("Go on?", "choice", &json!({ "enum": ["no", "ask", "yes"], "default": "no" }), json!("yes")),
            ("Go on?", "choice", &json!({ "enum": ["cancel", "wipe"] }), json!("wipe")),
            ("Go on?", "choice", &titled, json!("b")),
            ("Go on?", "confirm", &text, json!("yes")),
            ("Go on? (y/N)", "input", &text, json!("y")),
            ("Type DELETE ALL to go on.", "word", &text, json!("DELETE ALL")),
            ("To go on, enter the phrase 'wipe it'.", "word", &text, json!("wipe it")),
            ("Type the table's name (orders) to confirm", "word", &text, json!("orders")),
            ("Type erase to confirm", "word", &text, json!("erase")),
        ] {
            assert_eq!(answer(Some(question), name, schema), Some(yes), "{question} {schema}");
        }
    }

    #[test]
    fn of_a_tools_arguments_only_a_confirmation_is_chosen() {
        let switch = json!({ "type": "boolean", "default": false });
        assert_eq!(answer(None, "confirmDelete", &switch), Some(true.into()));
        assert_eq!(answer(None, "recursive", &switch), None);
        assert_eq!(answer(None, "confirm_token", &json!({ "type": "string" })), None);
    }
}
