//! `import` of what the real Ansible prints.

use std::process::Command;

use testbed::finish;

use crate::{Dir, ROOT};

#[test]
fn import_reads_what_the_real_ansible_inventory_prints() {
    let ini = format!("{ROOT}/policy-core/tests/import/inventory.ini");
    let listed =
        finish(Command::new("ansible-inventory").args(["-i", &ini, "--list"]).env("LC_ALL", "C.UTF-8"), "")
            .success();
    let dir = Dir::with(&[]);
    let imported =
        dir.run("import --platform openshift -", &listed.stdout).success().logs("m02.lab has no address");
    assert!(
        imported
            .stdout
            .contains("  node-1.lab:\n    names: [n1.pub, node-1.lab]\n    ips: [10.0.0.5, 192.0.2.5]\n")
    );
    assert!(!format!("{imported:?}").contains("not-to-be-echoed") && !imported.stdout.contains("bastion"));
    dir.run("lint --spec -", &imported.stdout).success();

    let others = dir.run("import --group lb,ungrouped -", &listed.stdout).success().stdout;
    assert_eq!(
        others.lines().filter(|line| line.ends_with(':')).collect::<Vec<_>>(),
        ["bastion.lab:", "lb.lab:"]
    );
    dir.run(&format!("import {ini}"), "").exits(2).logs("ansible-inventory -i FILE --list");
}
