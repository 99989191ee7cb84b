//! Decides one request from its PEM bytes: `cargo run -p policy-core --example embed`.

use policy_core::{Decision, Facts, Policy, Request, SpecError};

const SPEC: &str = "
master-01:
  names: [master-01, master-01.os.example.com]
  ips: [10.42.0.10]
";

fn main() -> Result<(), SpecError> {
    let policy = Policy::from_yaml(SPEC)?;

    // The user name and groups must come from whatever authenticated the caller.
    for user in ["system:node:master-01", "system:node:worker-07"] {
        let request = Request::new("kubernetes.io/kubelet-serving", include_bytes!("master-01.pem"), user)
            .with_groups(["system:nodes", "system:authenticated"])
            .with_usages(["digital signature", "server auth"]);

        let verdict = policy.evaluate(&request, &Facts::default());
        if verdict.decision() == Decision::Approve {
            println!("{user}: sign it");
        }
        for reason in verdict.reasons() {
            println!("{user}: {reason}");
        }
    }
    Ok(())
}
