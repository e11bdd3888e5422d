//! Chooses numbers.

use serde_json::Value;

use super::place::Place;
use super::schema::Schema;
use crate::driver::tokenize::Words;

/// Names of how long a tool is to wait.
const WAITS: &str = "duration delay sleep wait";
/// Last words of a name, with the number that suits them.
const USUAL: [(&str, f64); 5] = [
    ("offset skip index depth", 0.0),
    ("timeout", 2000.0),
    ("width height", 640.0),
    ("year", 2024.0),
    ("timestamp", 1_704_067_200.0),
];
/// Last words of a name that identifies something. It gets a number that no process or port has.
const IDENTIFIERS: &str = "id iid pid number";

/// Whether a property says how long to wait, and waits more than a moment unless told.
pub(super) fn is_long_wait(name: &str, schemas: &[&Value]) -> bool {
    Words::of(name).has(WAITS) && schemas.iter().any(|schema| schema["default"].as_f64() > Some(1.0))
}

/// The number, and whether it is one that could be recognised again.
pub(super) fn choose(schema: &Schema, place: &Place) -> (Value, bool) {
    let words = Words::of(&place.name);
    let identifier = words.ends_in(IDENTIFIERS) && !words.has("page line thought step");
    let identifier = identifier.then(|| f64::from(7_310_000 + checksum(&place.argument) % 10_000));
    let suggested = schema.get("default").as_f64().or(schema.get("examples")[0].as_f64());
    let usual = USUAL
        .into_iter()
        .find(|(names, _)| words.ends_in(names) || (*names == "timeout" && words.has(names)));
    let usual = usual.or(words.opening(1).has("end").then_some(("", 2.0)));
    let wanted =
        if words.has(WAITS) { None } else { suggested.or(identifier).or(usual.map(|(_, number)| number)) };
    let number = within_bounds(wanted.unwrap_or(1.0 + place.index as f64), schema);
    let is_whole = number.fract() == 0.0 && number.abs() < 2_f64.powi(53);
    (if is_whole { (number as i64).into() } else { number.into() }, identifier == Some(number))
}

fn within_bounds(wanted: f64, schema: &Schema) -> f64 {
    let bound = |keyword| schema.get(keyword).as_f64();
    // Before draft 6, an exclusive bound was a flag on the inclusive one.
    let exclusive = |keyword, plain| bound(keyword).or(bound(plain).filter(|_| schema.get(keyword) == true));
    let (above, below) = (exclusive("exclusiveMinimum", "minimum"), exclusive("exclusiveMaximum", "maximum"));
    let step = bound("multipleOf").filter(|step| *step > 0.0);
    let fits = |number: &f64| {
        bound("minimum").is_none_or(|least| *number >= least)
            && bound("maximum").is_none_or(|most| *number <= most)
            && above.is_none_or(|above| *number > above)
            && below.is_none_or(|below| *number < below)
            && step.is_none_or(|step| (number / step).fract() == 0.0)
            && (schema.kind() != "integer" || number.fract() == 0.0)
    };
    let (low, high) = (above.or(bound("minimum")), below.or(bound("maximum")));
    let unit = step.unwrap_or(1.0);
    let near = |edge: f64| [0.0, 1.0, -1.0].map(|steps| ((edge / unit).round() + steps) * unit);
    let middle = low.zip(high).map(|(low, high)| low.midpoint(high));
    let edges = [1.0].into_iter().chain(low).chain(high).flat_map(near);
    [wanted].into_iter().chain(edges).chain(middle).chain(low).find(fits).unwrap_or(wanted)
}

/// Tells names apart, the same way in every run.
pub(super) fn checksum(text: &str) -> u32 {
    let mut sum = flate2::Crc::new();
    sum.update(text.as_bytes());
    sum.sum()
}
