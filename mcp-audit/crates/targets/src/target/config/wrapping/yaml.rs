//! Where the values of a YAML document stand, which the parser that reads them does not say.

use std::ops::Range;

use saphyr_parser::{Event, Parser};

use crate::target::document::{Node, Value};

/// What an alias stands for gets no span, since it is written elsewhere.
pub(super) fn add_spans(root: &mut Node, text: &str) {
    // The parser counts characters.
    let offsets = Vec::from_iter(text.char_indices().map(|(at, _)| at));
    let offset = |index: usize| offsets.get(index).copied().unwrap_or(text.len());
    let events = Parser::new_from_str(text).map_while(Result::ok);
    let mut events =
        events.map(|(event, span)| (event, offset(span.start.index())..offset(span.end.index())));
    events.find(|(event, _)| matches!(event, Event::DocumentStart(_)));
    follow(root, &mut events, text);
}

fn follow<'a>(
    node: &mut Node,
    events: &mut impl Iterator<Item = (Event<'a>, Range<usize>)>,
    text: &str,
) -> Option<()> {
    let (event, span) = events.next()?;
    match (event, &mut node.value) {
        (Event::Scalar(..), _) => node.span = span.start..span.start + scalar_length(&text[span]),
        (Event::SequenceStart(..), Value::List(items)) => {
            items.iter_mut().try_for_each(|item| follow(item, events, text))?;
            let end = events.next()?.1;
            node.span = span.start..end.start + usize::from(text[end.start..].starts_with(']'));
        }
        (Event::MappingStart(..), Value::Map(fields)) => {
            fields
                .iter_mut()
                .try_for_each(|(_, value)| events.next().and_then(|_| follow(value, events, text)))?;
            events.next()?;
        }
        _ => {}
    }
    Some(())
}

/// The parser's span of a quoted value runs on over the spaces and the comment after it.
fn scalar_length(text: &str) -> usize {
    crate::target::pattern::pattern!(QUOTED, r#"(?s)^("([^"\\]|\\.)*"|'([^']|'')*')"#);
    QUOTED.find(text).map_or(text.trim_end().len(), |found| found.end())
}
