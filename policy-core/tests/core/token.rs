//! Which credential `token` makes, and for whom it refuses.

use policy_core::tools::credential::{Candidate, Credential, Use, duration};
use policy_core::{Policy, Ready};
use testkit::Csr;

use crate::{NOW, cluster, codes, full, judge, policy};

const OURS: &str = "system:bootstrappers:csr-approver";
const KUBEADMS: &str = "system:bootstrappers:kubeadm:default-node-token";
const BY_HOST: &str = "groups: 'system:bootstrappers:node:{host}'";

fn credential(policy: &Policy, node: &str, purpose: Use) -> Result<Credential, String> {
    Candidate::new(policy, node)
        .and_then(|found| found.credential(purpose))
        .map_err(|error| error.to_string())
}

fn token(groups: &[&str]) -> Result<Credential, String> {
    Ok(Credential::Token { id: None, groups: groups.iter().map(|&group| group.into()).collect() })
}

#[test]
fn only_the_join_commands_token_gets_kubeadms_group() {
    let spec = full(&format!(
        "nodes: {{w1.lab: {{}}}}\nclient: {{bootstrap: {{{BY_HOST}, users: 'system:serviceaccount:join:{{node}}'}}}}"
    ));
    let own = "system:bootstrappers:node:w1";
    assert_eq!(Candidate::new(&spec, "W1.lab.").unwrap().node(), "w1.lab");
    assert_eq!(credential(&spec, "W1.lab.", Use::Other), token(&[own, OURS]));
    assert_eq!(credential(&spec, "w1.lab", Use::KubeadmJoin), token(&[own, OURS, KUBEADMS]));
    assert_eq!(
        credential(&spec, "w1.lab", Use::OpenShift),
        Ok(Credential::Account { namespace: "join".into(), name: "w1.lab".into() })
    );
    let by_id = full("nodes: {w1: {bootstrap: {users: 'system:bootstrap:abc123'}}}");
    assert_eq!(
        credential(&by_id, "w1", Use::Other),
        Ok(Credential::Token { id: Some("abc123".into()), groups: vec![OURS.into()] })
    );
}

#[test]
fn it_never_gives_a_credential_that_fits_another_node() {
    let own = "bootstrap: {groups: 'system:bootstrappers:rack-1'}";
    let pool = |group: &str| format!("'p-*': {{join: true, bootstrap: {{groups: '{group}'}}}}");
    for (nodes, purpose) in [
        (format!("a.x: {{bootstrap: {{groups: '{KUBEADMS}'}}}}"), Use::Other),
        (format!("a.x: {{bootstrap: {{groups: '{OURS}'}}}}"), Use::Other),
        (format!("a.x: {{{own}}}, b: {{{own}}}"), Use::Other),
        (format!("a.x: {{bootstrap: {{{BY_HOST}}}}}, a.y: {{bootstrap: {{{BY_HOST}}}}}"), Use::Other),
        (
            format!("a.x: {{join: false, bootstrap: {{{BY_HOST}}}}}, a.y: {{bootstrap: {{{BY_HOST}}}}}"),
            Use::Other,
        ),
        (format!("a.x: {{{own}}}, {}", pool(KUBEADMS)), Use::KubeadmJoin),
        (format!("a.x: {{{own}}}, {}", pool(OURS)), Use::Other),
        (format!("a.x: {{{own}}}, {}", pool("system:bootstrappers")), Use::Other),
        // Kubernetes can make none of these, and kubeadm takes no service account.
        ("a.x: {bootstrap: {groups: 'system:bootstrappers:node:{node}'}}".into(), Use::Other),
        ("a.x: {bootstrap: {users: ['system:bootstrap:short', 'robot-{node}']}}".into(), Use::Other),
        ("a.x: {bootstrap: {users: 'system:serviceaccount:jo.in:{node}'}}".into(), Use::Other),
        ("a.x: {bootstrap: {users: 'system:serviceaccount:join:_{node}'}}".into(), Use::Other),
        ("a.x: {bootstrap: {users: 'system:serviceaccount:join:{node}'}}".into(), Use::KubeadmJoin),
    ] {
        let error = credential(&full(&format!("nodes: {{{nodes}}}")), "a.x", purpose).unwrap_err();
        assert!(error.contains("in nodes.a.x.bootstrap"), "{nodes}: {error}");
    }
    // A group that fills a template confines its holder, whichever other groups that has.
    let spec = full(&format!("nodes: {{a: {{bootstrap: {{{BY_HOST}}}}}, b: {{{own}}}, {}}}", pool(KUBEADMS)));
    assert!(credential(&spec, "a", Use::KubeadmJoin).is_ok());
    assert_eq!(credential(&spec, "b", Use::Other), token(&["system:bootstrappers:rack-1", OURS]));
}

#[test]
fn each_refusal_gives_the_next_step() {
    let spec =
        full(&format!("nodes: {{a.lab: {{}}, b: {{}}}}\nbanned: b\nclient: {{bootstrap: {{{BY_HOST}}}}}"));
    for (node, step) in [
        ("a", "if you mean a.lab"),
        ("b", "is banned; give the machine another name"),
        ("c", "add one, and install the spec"),
        ("c\x1b", "is not a name"),
    ] {
        let error = credential(&spec, node, Use::Other).unwrap_err();
        assert!(error.contains(step) && !error.contains('\x1b'), "{error}");
    }
    assert!(credential(&policy("a: {names: a}"), "a", Use::Other).unwrap_err().contains("its full form"));
    let advice = credential(&full("nodes: {a: {}}"), "a", Use::OpenShift).unwrap_err();
    assert!(advice.contains("system:serviceaccount:openshift-node-join:{node}"), "{advice}");
}

#[test]
fn a_duration_needs_its_unit() {
    assert_eq!(duration("2h").unwrap().as_secs(), 7200);
    assert!(duration("2").is_err());
}

#[test]
fn the_edit_that_a_refusal_gives_lets_the_machine_in() {
    let csr = Csr::bootstrap("w1");
    let spec = |entry: &str| {
        full(&format!("nodes: {{w1: {{{entry}}}}}\nclient: {{bootstrap: {{users: '{}'}}}}", csr.username))
    };
    let (silent, absent) = (cluster(&[("w1", Ready::Unknown)]), cluster(&[]));
    assert_eq!(NOW, "2027-01-15T12:00:00Z");
    let until = "2027-01-15T15:00:00Z";
    let rejoin = format!("bootstrap: {{rejoinUntil: {until}}}");
    let join = format!("joinUntil: {until}");
    for (before, facts, edit, after) in [
        ("join: false", &silent, format!("add `{rejoin}` to nodes.w1"), &rejoin),
        (
            "bootstrap: {rejoinUntil: 2020-01-01T00:00:00Z}",
            &silent,
            format!("set `rejoinUntil: {until}` in nodes.w1.bootstrap"),
            &rejoin,
        ),
        ("join: false", &absent, format!("replace `join: false` in nodes.w1 with `{join}`"), &join),
        ("joinUntil: 2020-01-01T00:00:00Z", &absent, format!("set `{join}` in nodes.w1"), &join),
    ] {
        let refusal = Candidate::new(&spec(before), "w1").unwrap().may_join(facts).unwrap_err().to_string();
        assert!(refusal.ends_with(&edit), "{refusal}");
        assert!(Candidate::new(&spec(after), "w1").unwrap().may_join(facts).is_ok());
        assert_eq!(codes(&judge(&spec(after), &csr, facts)), "");
    }
    let running = Candidate::new(&spec(""), "w1").unwrap().may_join(&cluster(&[("w1", Ready::True)]));
    assert!(running.unwrap_err().to_string().contains("delete the Node"));
}
