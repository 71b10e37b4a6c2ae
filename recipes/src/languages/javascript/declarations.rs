//! What a source file declares that other code can reach by name.

use super::syntax::{is_function, parameters_of, parse};
use crate::base::text::head;
use crate::language::syntax::{Node, Source, between, children, walk};

const MAX_TYPE_BYTES: usize = 600;

#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    /// The class, interface or object that it belongs to, or nothing.
    pub owner: String,
    pub name: String,
    /// Its header. A plain value has none.
    pub header: Option<String>,
    /// Whether it is surely meant for other code, as an export or a member of a type is.
    pub is_public: bool,
    pub parameters: usize,
}

/// Up to the body of the function that it is or holds. `None` if it holds none.
fn header_of(source: &Source, whole: Node, value: Option<Node>) -> Option<(String, usize)> {
    let function = value.filter(|own| is_function(*own) || own.kind().contains("class"))?;
    let lead = source.slice(&(whole.start_byte()..function.start_byte()));
    let header = source.header(function, "body");
    let lead =
        Vec::from_iter(lead.split_whitespace().chain([header.trim_end_matches(" =>")])).join(" ");
    Some((lead, parameters_of(function).len()))
}

pub fn declarations(text: &str) -> Vec<Declared> {
    let (source, mut found) = (parse(text), Vec::new());
    walk(source.root(), |node, _| {
        let field = |name| node.child_by_field_name(name);
        let is_outermost = || !between(node, source.root()).any(is_function);
        let is_exported =
            || between(node, source.root()).take(2).any(|own| own.kind() == "export_statement");
        let as_a_type = || Some((head(&source.header(node, ""), MAX_TYPE_BYTES).into_owned(), 0));
        let (name, header, is_public) = match node.kind() {
            "export_statement" if source.text(node).starts_with("export default") => {
                let value = field("value").or(field("declaration"));
                ("default", header_of(&source, node, value), true)
            }
            "export_specifier" => {
                (field("alias").or(field("name")).map_or("", |own| source.text(own)), None, true)
            }
            "function_declaration"
            | "generator_function_declaration"
            | "class_declaration"
            | "abstract_class_declaration"
                if is_outermost() =>
            {
                (source.field(node, "name"), header_of(&source, node, Some(node)), is_exported())
            }
            "variable_declarator" if is_outermost() => (
                source.field(node, "name"),
                header_of(&source, node, field("value")),
                is_exported(),
            ),
            "interface_declaration" | "type_alias_declaration" | "enum_declaration" => {
                (source.field(node, "name"), as_a_type(), is_exported())
            }
            "property_signature" | "method_signature" => {
                (source.field(node, "name"), as_a_type(), true)
            }
            "method_definition" => {
                (source.field(node, "name"), header_of(&source, node, Some(node)), true)
            }
            "public_field_definition" => {
                (source.field(node, "name"), header_of(&source, node, field("value")), true)
            }
            "pair" => (
                source.field(node, "key").trim_matches(['"', '\'']),
                header_of(&source, node, field("value")),
                false,
            ),
            "shorthand_property_identifier" => (source.text(node), None, false),
            "enum_body" => {
                let members = children(node)
                    .into_iter()
                    .map(|own| own.child_by_field_name("name").unwrap_or(own));
                found.extend(
                    members.map(|own| Declared::new(&source, own, source.text(own), None, true)),
                );
                return true;
            }
            "assignment_expression" => {
                let header = header_of(&source, node, field("right"));
                let name = match source.field(node, "left") {
                    "module.exports" => "default",
                    _ => field("left").map_or("", |left| source.field(left, "property")),
                };
                let is_public = header.is_some() || source.text(node).contains("exports.");
                (name, header, is_public)
            }
            _ => return true,
        };
        found.extend(
            (!name.is_empty()).then(|| Declared::new(&source, node, name, header, is_public)),
        );
        true
    });
    found
}

impl Declared {
    fn new(
        source: &Source,
        node: Node,
        name: &str,
        header: Option<(String, usize)>,
        is_public: bool,
    ) -> Self {
        let is_owner = |own: &Node| {
            ["class", "interface", "type_alias", "enum_d"]
                .iter()
                .any(|kind| own.kind().contains(kind))
        };
        let mut owners =
            between(node, source.root()).take_while(|own| !is_function(*own)).filter(is_owner);
        let owner = owners
            .find_map(|own| own.child_by_field_name("name"))
            .map_or("", |own| source.text(own));
        let (header, parameters) = header.unzip();
        Self {
            owner: owner.into(),
            name: name.into(),
            header,
            is_public,
            parameters: parameters.unwrap_or(0),
        }
    }
}
