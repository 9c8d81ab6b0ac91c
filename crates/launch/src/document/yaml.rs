//! Builds the tree from a YAML parser's events, with aliases and merge keys resolved.

use super::{Fault, Field, Node, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use std::collections::HashMap;

const DEEPEST: usize = 256;
/// Aliases of aliases multiply, so the nodes that they stand for are counted.
const MOST_ALIASED: usize = 1_000_000;

fn size(node: &Node) -> usize {
    1 + node.items().iter().chain(node.fields().iter().map(|field| &field.node)).map(size).sum::<usize>()
}

fn map(nodes: Vec<Node>) -> Value {
    let (mut own, mut merged, mut nodes) = (Vec::new(), Vec::new(), nodes.into_iter());
    while let Some((key, node)) = nodes.next().zip(nodes.next()) {
        match key.scalar().unwrap_or_default() {
            "<<" => merged.extend(node.items().iter().rev().chain([&node]).flat_map(Node::fields).cloned()),
            name => own.push(Field { key: name.to_owned(), at: key.span.start, node }),
        }
    }
    merged.retain(|field| !own.iter().any(|known| known.key == field.key));
    merged.extend(own);
    Value::Map(merged)
}

pub(super) fn documents(text: &str) -> Result<Vec<Node>, Fault> {
    // Each collection that is open, with its anchor and start. The first holds the documents.
    let mut open: Vec<(Vec<Node>, usize, usize)> = vec![Default::default()];
    let (mut anchors, mut aliased) = (HashMap::<usize, Node>::new(), 0);
    for event in Parser::new_from_str(text) {
        let (event, span) =
            event.map_err(|error| Fault(error.marker().byte_offset().unwrap_or(0), error.info().to_string()))?;
        let span = span.byte_range().unwrap_or_default();
        let (node, anchor) = match event {
            Event::SequenceStart { .. } | Event::MappingStart { .. } if open.len() > DEEPEST => {
                return Err(Fault(span.start, format!("it nests deeper than {DEEPEST} levels")));
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                open.push((Vec::new(), anchor_id, span.start));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let (nodes, anchor, start) = open.pop().unwrap_or_default();
                let value = if matches!(event, Event::MappingEnd { .. }) { map(nodes) } else { Value::List(nodes) };
                (Node { value, span: start..span.end }, anchor)
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                let value = match value.as_ref() {
                    "" | "~" | "null" if matches!(style, ScalarStyle::Plain { .. }) => Value::Null,
                    _ => Value::Text(value.into_owned()),
                };
                (Node { value, span }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let node = anchors.get(&anchor_id).cloned().unwrap_or_default();
                aliased += size(&node);
                if aliased > MOST_ALIASED {
                    return Err(Fault(span.start, "its aliases stand for more than a million values".to_owned()));
                }
                (node, 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        if let Some((siblings, ..)) = open.last_mut() {
            siblings.push(node);
        }
    }
    Ok(open.pop().unwrap_or_default().0)
}
