//! Lowers JavaScript's patterns: those that declare names, and those that are assigned to.

use super::Lowering;
use crate::{
    ir::{Name, Pattern},
    languages::scripting::defaulted,
};
use oxc_ast::ast::{self, AssignmentTarget as Target, BindingPattern as Binding};

pub(super) fn key(key: &ast::PropertyKey) -> Name {
    key.name().unwrap_or_default().into()
}

impl Lowering {
    pub(super) fn binding(&mut self, binding: &Binding) -> Pattern {
        let rest = |lowering: &mut Self, rest: Option<&ast::BindingRestElement>| {
            rest.map(|rest| Box::new(lowering.binding(&rest.argument)))
        };
        match binding {
            Binding::BindingIdentifier(name) => Pattern::Name(name.name.as_str().into()),
            Binding::AssignmentPattern(default) => {
                defaulted(self.binding(&default.left), Some(self.expression(&default.right)))
            }
            Binding::ObjectPattern(object) => {
                let fields =
                    object.properties.iter().map(|field| (key(&field.key), self.binding(&field.value))).collect();
                Pattern::Fields(fields, rest(self, object.rest.as_deref()))
            }
            Binding::ArrayPattern(array) => {
                let items = array
                    .elements
                    .iter()
                    .map(|item| item.as_ref().map_or(Pattern::Ignore, |item| self.binding(item)))
                    .collect();
                Pattern::Items(items, rest(self, array.rest.as_deref()))
            }
        }
    }

    pub(super) fn target(&mut self, target: &Target) -> Pattern {
        let rest = |lowering: &mut Self, rest: Option<&ast::AssignmentTargetRest>| {
            rest.map(|rest| Box::new(lowering.target(&rest.target)))
        };
        match target {
            Target::AssignmentTargetIdentifier(name) => Pattern::Name(name.name.as_str().into()),
            Target::ArrayAssignmentTarget(array) => {
                let items = array
                    .elements
                    .iter()
                    .map(|item| item.as_ref().map_or(Pattern::Ignore, |item| self.maybe_default(item)))
                    .collect();
                Pattern::Items(items, rest(self, array.rest.as_deref()))
            }
            Target::ObjectAssignmentTarget(object) => {
                let field = |field: &ast::AssignmentTargetProperty| match field {
                    ast::AssignmentTargetProperty::AssignmentTargetPropertyIdentifier(short) => {
                        let name = Name::from(short.binding.name.as_str());
                        (
                            name.clone(),
                            defaulted(Pattern::Name(name), short.init.as_ref().map(|default| self.expression(default))),
                        )
                    }
                    ast::AssignmentTargetProperty::AssignmentTargetPropertyProperty(long) => {
                        (key(&long.name), self.maybe_default(&long.binding))
                    }
                };
                let fields = object.properties.iter().map(field).collect();
                Pattern::Fields(fields, rest(self, object.rest.as_deref()))
            }
            other => other.as_member_expression().map_or(Pattern::Ignore, |place| Pattern::Place(self.member(place))),
        }
    }

    fn maybe_default(&mut self, target: &ast::AssignmentTargetMaybeDefault) -> Pattern {
        match target {
            ast::AssignmentTargetMaybeDefault::AssignmentTargetWithDefault(default) => {
                defaulted(self.target(&default.binding), Some(self.expression(&default.init)))
            }
            other => other.as_assignment_target().map_or(Pattern::Ignore, |target| self.target(target)),
        }
    }
}
