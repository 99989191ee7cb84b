//! What the gate and the admission rule newly pass. They know machines by the spec, so an edit that takes
//! something out of the spec can let a blind approval through.

use super::{Comparison, Pair};
use crate::identity::{EVERYBODY, is_a_machines_group, is_a_machines_user};
use crate::spec::{Entry, HOST, NODE, Spec, SubjectKind, is_template};
use crate::text::Shown;

/// Whether the rule passes any requester's bootstrap for this entry's nodes, except another node's credential.
fn takes_anybody(spec: &Spec, entry: Option<&Entry>) -> bool {
    !spec.enables_bootstrap(entry)
}

impl Comparison<'_> {
    pub(super) fn admission_for(&mut self, pair: Pair) {
        if takes_anybody(self.new, Some(pair.new)) && !takes_anybody(self.old, pair.old) {
            let has_own = [pair.old, Some(pair.new)]
                .into_iter()
                .flatten()
                .any(|entry| entry.own_credentials().is_some());
            let path =
                if has_own { self.new.path(pair.new, ".bootstrap") } else { "client.bootstrap".into() };
            self.add(
                path,
                "another approver's approval of anybody's request to join, where no credential is listed"
                    .into(),
            );
        }
    }

    pub(super) fn of_admission(&mut self) {
        let (old, new) = (self.old, self.new);
        if old.decides_joins() && !new.decides_joins() {
            let message = "joins under any name by Kubernetes' own approver: the gate refuses those only while the spec enables bootstrap";
            self.add("client.bootstrap".into(), message.into());
        }
        for agent in old.agents.iter().filter(|agent| !new.agents.contains(agent)) {
            let message = format!(
                "blind approval of any node's {} request: if you run the webhook, it passes an agent that no entry lists",
                agent.name
            );
            self.add("agents".into(), message);
        }
        let some_entry_takes_anybody = new.entries.iter().any(|entry| takes_anybody(new, Some(entry)));
        let of_the_cluster =
            old.bootstrap.iter().filter_map(|bootstrap| Some((None, bootstrap.credentials.as_ref()?)));
        let of_entries = old.entries.iter().filter_map(|entry| Some((Some(entry), entry.own_credentials()?)));
        for (entry, credentials) in of_the_cluster.chain(of_entries) {
            for (key, name) in credentials.all() {
                let is_a_machine_anyway = if key == SubjectKind::User {
                    is_a_machines_user(name)
                } else {
                    is_a_machines_group(name)
                };
                let counted = key == SubjectKind::User || !EVERYBODY.contains(&name);
                if counted
                    && (some_entry_takes_anybody || !is_a_machine_anyway)
                    && !self.is_still_listed(key, name)
                {
                    let path = entry.map_or_else(|| "client".into(), |entry| old.path(entry, ""));
                    let message = format!(
                        "blind approval of what {} asks for: if you run the webhook, it passes what is no node's credential",
                        Shown(name)
                    );
                    self.add(format!("{path}.bootstrap.{key}"), message);
                }
            }
        }
    }

    fn is_still_listed(&self, key: SubjectKind, name: &str) -> bool {
        let names = self.new.joiners.of(key);
        let respelt = [name.replace(HOST, NODE), name.replace(NODE, HOST)];
        names.lists(name)
            || respelt.iter().any(|name| names.lists(name))
            || (!is_template(name) && self.budget.spend(names.template_count()) && names.could_be(name))
    }
}
