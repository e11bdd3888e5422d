//! Fills in a resource's URI template (RFC 6570).

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::json;

use crate::driver::arguments::{self, Arguments, Style};
use crate::driver::limits;
use crate::driver::tokenize::{Words, pattern};

/// All but the unreserved characters.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// Last words of a variable that holds a quantity.
const QUANTITIES: &str = "limit offset count page size depth";

/// The `uri` that `template` gives. Its query, parameters and fragment are left out unless `optional`.
pub(crate) fn expand_template(template: &str, style: &Style, optional: bool) -> Option<Arguments> {
    static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([+#./;?&]?)([^{}]*)\}"));
    let template = Some(template).filter(|text| text.len() <= limits::TEXT_LENGTH)?;
    let mut slots = Vec::new();
    let uri = EXPRESSION.replace_all(template, |found: &Captures| {
        let operator = &found[1];
        let (separator, is_named) = match operator {
            "?" | "&" => ("&", true),
            ";" => (";", true),
            "." | "/" => (operator, false),
            _ => (",", false),
        };
        if !optional && (is_named || operator == "#") {
            return String::new();
        }
        let filled = found[2].split(',').map(|variable| {
            let name = variable.split([':', '*']).next().unwrap_or_default().trim();
            let is_number = name.to_lowercase().ends_with("id") || Words::of(name).ends_in(QUANTITIES);
            let property = json!({ "type": if is_number { "integer" } else { "string" } });
            let built =
                arguments::build("", &json!({ "properties": { name: property }, "required": [name] }), style);
            slots.extend(built.slots);
            let value = &built.value[name];
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            if is_named { format!("{name}={}", utf8_percent_encode(&value, ESCAPED)) } else { value }
        });
        operator.replace('+', "") + &Vec::from_iter(filled).join(separator)
    });
    Some(Arguments { value: json!({ "uri": uri }), slots })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variable_is_filled_and_the_optional_ones_on_request() {
        let template = "db://{table}{/a,b*}{?q,email:9}{&c}{#part}";
        let uri =
            |optional| expand_template(template, &Style::default(), optional).unwrap().value["uri"].take();
        assert_eq!(uri(false), "db://kovatable/kovaa/kovab");
        assert_eq!(
            uri(true),
            "db://kovatable/kovaa/kovab?q=kovaq&email=kovaemail%40kova.example&c=kovac#kovapart"
        );
    }
}
