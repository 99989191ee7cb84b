//! Credentials that were bound to a node, and whose holders can now ask for another.

use super::Comparison;
use crate::spec::{HOST, NODE, SubjectKind, is_template};
use crate::text::Shown;

impl Comparison<'_> {
    pub(super) fn of_bound_credentials(&mut self) {
        let (old, new) = (self.old, self.new);
        // Its holder needs a second credential to get in with, and nobody has two users.
        let has_groups = new.joiners.groups.iter().next().is_some();
        let matters = |kind| has_groups || (kind == SubjectKind::Group && !new.joiners.is_empty());
        for (kind, name) in old.joiners.all().filter(|&(kind, _)| matters(kind)) {
            if self.is_unbound(kind, name) {
                self.add_unbound(kind, name);
            }
        }
        for (kind, name) in new.joiners.all().filter(|&(kind, _)| matters(kind)) {
            if !old.joiners.of(kind).lists(name) && self.loosens_a_binding(kind, name) {
                self.add_unbound(kind, name);
            }
        }
    }

    fn add_unbound(&mut self, kind: SubjectKind, name: &str) {
        let message = format!(
            "the holder of {} to join as another node by a second credential, since it is no longer bound to its own",
            Shown(name)
        );
        self.add(format!("bootstrap.{kind}"), message);
    }

    /// For a name or a template that the old spec lists.
    fn is_unbound(&self, kind: SubjectKind, name: &str) -> bool {
        let names = self.new.joiners.of(kind);
        if is_template(name) {
            return !names.lists(name) && !names.lists(&name.replace(HOST, NODE));
        }
        let Some(owner) = self.old.owner(kind, name) else { return false };
        self.budget.spend(if names.has_literal(name) { 1 } else { names.template_count() });
        match self.new.owner(kind, name) {
            Some(new_owner) => new_owner.key != owner.key,
            None => !self.new.binds(kind, name),
        }
    }

    /// For one that only the new spec lists. A literal fills no template, and a template makes names fit more nodes.
    fn loosens_a_binding(&self, kind: SubjectKind, name: &str) -> bool {
        let (old, names) = (self.old, self.old.joiners.of(kind));
        if !is_template(name) {
            self.budget.spend(names.template_count());
            let keeps_its_node =
                self.new.owner(kind, name).is_some_and(|owner| old.fits(kind, name, &owner.key));
            return old.binds(kind, name) && !keeps_its_node;
        }
        let mut bound = names.iter().take_while(|_| self.budget.spend(1)).filter(|listed| {
            listed.replace(HOST, NODE) != name && (is_template(listed) || old.owner(kind, listed).is_some())
        });
        bound.any(|listed| can_be_the_same(listed, name))
    }
}

/// Judged by what stands before the first placeholder, so it errs towards yes.
fn can_be_the_same(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| name.split_once('{').map_or(name, |(start, _)| start));
    one.starts_with(other) || other.starts_with(one)
}
