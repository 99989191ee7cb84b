//! Which credentials are bound, that is, fit one node only: `open-bootstrap` and `shared-credential`.

use super::Report;
use crate::collections::{Map, Set};
use crate::identity::{is_a_broad_group, is_shared_by_a_platform};
use crate::name::{domain, host};
use crate::spec::{
    Budget, Credentials, Entry, Finding, Globs, HOST, NODE, Spec, SubjectKind, Window, filled, is_template,
    source,
};
use crate::text::Shown;

type Credential<'a> = (SubjectKind, &'a str);

/// Where a credential is listed.
#[derive(Default)]
struct Listing<'a> {
    by_the_cluster: bool,
    by_entries: Vec<&'a Entry>,
}

struct Binding<'a> {
    spec: &'a Spec,
    listings: Map<Credential<'a>, Listing<'a>>,
    /// The entries that take the cluster's credentials.
    inheriting: Vec<&'a Entry>,
    /// An entry that counts as a holder even if it lets nobody in today.
    receiver: Option<&'a Entry>,
    budget: &'a Budget,
}

/// The credentials that are not bound.
pub(super) struct Unbound<'a>(Set<Credential<'a>>);

impl<'a> Unbound<'a> {
    pub fn find(
        spec: &'a Spec,
        receiver: Option<&'a Entry>,
        budget: &'a Budget,
        report: &mut Report,
    ) -> Self {
        let inheriting = spec.entries.iter().filter(|entry| entry.own_credentials().is_none()).collect();
        let mut binding = Binding { spec, listings: Map::default(), inheriting, receiver, budget };
        let mut in_order = Vec::new();
        let of_entries =
            spec.entries.iter().filter_map(|entry| Some((Some(entry), entry.own_credentials()?)));
        for (entry, credentials) in
            spec.listed_credentials(None).map(|all| (None, all)).into_iter().chain(of_entries)
        {
            for credential in credentials.all() {
                let listing = binding.listings.entry(credential).or_insert_with(|| {
                    in_order.push(credential);
                    Listing::default()
                });
                listing.by_the_cluster |= entry.is_none();
                listing.by_entries.extend(entry);
            }
        }
        let mut unbound: Set<_> =
            in_order.iter().copied().filter(|&one| !binding.is_bound_alone(one, report)).collect();
        for key in [SubjectKind::User, SubjectKind::Group] {
            let of_one_sort: Vec<_> =
                in_order.iter().copied().filter(|credential| credential.0 == key).collect();
            unbound.extend(binding.overlapping(&of_one_sort, report));
        }
        Self(unbound)
    }

    pub fn first_of(&self, credentials: Option<&'a Credentials>) -> Option<&'a str> {
        credentials?.all().find(|credential| self.0.contains(credential)).map(|(_, name)| name)
    }
}

/// Those of this entry's credentials that would fit no other node, if one of its nodes were given them.
pub(in crate::tools) fn bound_credentials<'a>(spec: &'a Spec, entry: &'a Entry) -> Vec<Credential<'a>> {
    let budget = Budget::default();
    let unbound = Unbound::find(spec, Some(entry), &budget, &mut Report::new(spec));
    let listed = spec.listed_credentials(Some(entry)).into_iter().flat_map(Credentials::all);
    listed.filter(|credential| !budget.is_spent() && !unbound.0.contains(credential)).collect()
}

/// A credential may hold a `*`, which in a glob would be a wildcard.
fn without_stars(name: &str) -> String {
    name.replace('*', "\0")
}

impl<'a> Binding<'a> {
    /// Each finding is at the place where its credential is first listed.
    fn report(
        &self,
        code: &'static str,
        credential: Credential<'a>,
        message: String,
        remedy: &str,
        report: &mut Report,
    ) {
        let listing = self.listings.get(&credential).filter(|listing| !listing.by_the_cluster);
        let entry = listing.and_then(|listing| listing.by_entries.first());
        let path = entry.map_or_else(|| "client".into(), |entry| self.spec.path(entry, ""));
        report.findings.push(Finding::new(
            code,
            format_args!("{path}.bootstrap.{}", credential.0),
            message,
            remedy,
        ));
    }

    /// The entries whose nodes can come in with this credential.
    fn holders(&self, credential: Credential<'a>) -> Vec<&'a Entry> {
        let Some(listing) = self.listings.get(&credential) else { return Vec::new() };
        let is_shut = |entry: &Entry| {
            let windows =
                (entry.join_window(), self.spec.rejoin_window(entry), self.spec.rejoin_after(entry));
            (matches!(windows, (Window::Closed, Window::Closed, None)) || self.spec.bans(&entry.key))
                && self.receiver.is_none_or(|receiver| receiver.id != entry.id)
        };
        let all =
            listing.by_entries.iter().chain(self.inheriting.iter().take_while(|_| listing.by_the_cluster));
        all.copied().take_while(|_| self.budget.spend(1)).filter(|entry| !is_shut(entry)).collect()
    }

    fn is_bound_alone(&self, credential @ (_, name): Credential<'a>, report: &mut Report) -> bool {
        if is_a_broad_group(name) {
            let message = format!(
                "{name} covers far more users than joining machines, and each of them could become a node"
            );
            self.report(
                "open-bootstrap",
                credential,
                message,
                "name the platform's bootstrap user or group instead",
                report,
            );
            false
        } else if name.contains(NODE) {
            true
        } else if name.contains(HOST) {
            let Some(twins) = self.twins(&self.holders(credential)) else { return true };
            let message = format!("{} fits two nodes, since {twins} share a first label", Shown(name));
            let remedy = "rename one, use {node}, or give one an entry with its own bootstrap";
            self.report("shared-credential", credential, message, remedy, report);
            false
        } else {
            let is_one_nodes = |listing: &Listing| {
                !listing.by_the_cluster && matches!(listing.by_entries[..], [only] if !only.is_pattern())
            };
            !is_shared_by_a_platform(name) && self.listings.get(&credential).is_some_and(is_one_nodes)
        }
    }

    /// Two nodes that differ only after their first dot.
    fn twins(&self, entries: &[&Entry]) -> Option<String> {
        let hosts = Globs::new(entries.iter().map(|entry| host(&entry.key)));
        entries.iter().find_map(|Entry { key, .. }| {
            if domain(key).contains('*') {
                return Some(format!("nodes of {key} can"));
            }
            let mut others = hosts.overlapping(host(key), self.budget).filter_map(|place| entries.get(place));
            others
                .find(|other| domain(&other.key) != domain(key))
                .map(|other| format!("{key} and {}", other.key))
        })
    }

    /// The credentials that are spelt differently, and yet give one name for two nodes.
    fn overlapping(&self, credentials: &[Credential<'a>], report: &mut Report) -> Vec<Credential<'a>> {
        // A placeholder can span dots, so here a dot is a character like any other.
        let outline = |&(_, name): &Credential| filled(&without_stars(name).replace('.', "\x01"), "*");
        let outlines: Vec<_> = credentials.iter().map(outline).collect();
        let index = Globs::new(outlines.iter().map(String::as_str));
        let mut found = Vec::new();
        for (place, (&template, outline)) in credentials.iter().zip(&outlines).enumerate() {
            if !is_template(template.1) {
                continue;
            }
            let others = index
                .overlapping(outline, self.budget)
                .filter_map(|other| Some((other, *credentials.get(other)?)));
            // Two templates are compared once.
            let others: Vec<_> =
                others.filter(|&(other, (_, name))| other < place || !is_template(name)).collect();
            let holders = if others.is_empty() { Vec::new() } else { self.holders(template) };
            let names: Vec<_> =
                holders.iter().map(|entry| filled(&without_stars(template.1), &entry.key)).collect();
            let names = Globs::new(names.iter().map(String::as_str));
            for (_, other) in others {
                let collision = self.holders(other).into_iter().find_map(|entry| {
                    let name = filled(&without_stars(other.1), &entry.key);
                    let mut candidates =
                        names.overlapping(&name, self.budget).filter_map(|place| holders.get(place));
                    candidates
                        .find(|holder| self.are_two_nodes((other.1, entry), (template.1, holder)))
                        .map(|holder| (entry, holder))
                });
                if let Some((entry, holder)) = collision {
                    let message = format!(
                        "{} fits two nodes: one of entry {}, and by {} one of entry {}",
                        Shown(other.1),
                        Shown(&entry.key),
                        Shown(template.1),
                        Shown(&holder.key)
                    );
                    self.report("shared-credential", other, message, "rename one of the two credentials, so that no node's name can turn one into the other", report);
                    found.extend([other, template]);
                }
            }
        }
        found
    }

    /// Given that both credentials can be the same name: whether that is so for two different nodes.
    fn are_two_nodes(&self, one: (&str, &Entry), other: (&str, &Entry)) -> bool {
        let varies = |(name, entry): (&str, &Entry)| filled(&without_stars(name), &entry.key).contains('*');
        let (fixed, varying) = if varies(one) { (other, one) } else { (one, other) };
        if !varies(varying) {
            return fixed.1.id != varying.1.id || fixed.1.is_pattern();
        }
        if varies(fixed) {
            // Where no name has a dot, {node} and {host} are the same.
            let has_dots = fixed.1.key.contains('.') || varying.1.key.contains('.');
            return has_dots || fixed.0.replace(HOST, NODE) != varying.0.replace(HOST, NODE);
        }
        // The pattern's node may have an entry of its own, which then decides.
        source(varying.0, &varying.1.key, &filled(fixed.0, &fixed.1.key)).is_none_or(|node| {
            self.budget.spend(self.spec.pattern_count());
            self.spec.entry(&node).is_some_and(|entry| entry.id == varying.1.id) && !self.spec.bans(&node)
        })
    }
}
