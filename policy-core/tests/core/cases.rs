use policy_core::{Facts, Node, Policy, Request};

#[test]
fn every_case_gets_its_expected_verdict() {
    for case in testkit::cases::all() {
        let policy = crate::policy(&case.spec);
        let mut facts = Facts::default().with_rfc3339_time(&case.now).unwrap();
        if let Some(nodes) = &case.nodes {
            facts = facts.with_nodes(Node::from_documents(nodes).unwrap());
        }
        for read in [Request::from_json, Request::from_api_server] {
            let verdict = |csr: &serde_json::Value| {
                let request = read(csr.to_string().as_bytes()).unwrap();
                serde_json::to_value(policy.evaluate(&request, &facts)).unwrap()
            };
            case.assert_verdicts(&case.csrs.iter().map(verdict).collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_verdict_has_the_documented_json_shape() {
    fn shareable(policy: impl Send + Sync + Into<Policy>) -> Policy {
        policy.into()
    }
    let policy = shareable(crate::policy("worker-07: {ips: [10.42.1.7]}"));
    let verdict =
        crate::judge(&policy, &testkit::Csr::serving("worker-07", &["10.42.1.77"]), &Facts::default());
    assert_eq!(
        serde_json::to_string(&verdict).unwrap(),
        r#"{"name":"csr","kind":"serving","node":"worker-07","decision":"reject","reasons":[{"code":"ip-not-allowed","message":"worker-07: IP 10.42.1.77 is not allowed; the spec allows 10.42.1.7"}]}"#
    );
}
