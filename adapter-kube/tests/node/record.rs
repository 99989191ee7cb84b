//! The serial that the real kubelet serves is in its record.

use serde_json::Value;
use testbed::{ControlPlane, Guest, finish};

use crate::{BIN, probe, slowly};

pub fn it_has_the_serial_that_the_kubelet_serves(plane: &ControlPlane, guest: &Guest) {
    slowly("the served serial in the record", || {
        let served = probe::report(plane, guest)["served"][0].take();
        let args = format!("certificates --node worker-1 -o json --serial {}", served["serial"].as_str()?);
        let answer: Value =
            serde_json::from_str(&finish(&mut plane.command(BIN, &args), "").success().stdout).unwrap();
        let recorded = answer["certificates"].get(0)?.clone();
        assert_eq!((&recorded["issuer"], &recorded["not_after"]), (&served["issuer"], &served["not_after"]));
        Some(())
    });
}

/// This leaves the chart installed with its default values.
pub fn it_outlives_an_uninstall(plane: &ControlPlane, guest: &Guest) {
    // Start with a new certificate, since nobody approves the next one for a while.
    let before = crate::count_issued(plane, testkit::SERVING, crate::NODE);
    crate::issued(plane, before + 1, testkit::SERVING, crate::NODE);
    it_has_the_serial_that_the_kubelet_serves(plane, guest);
    finish(&mut plane.command("helm", "uninstall csr-approver -n csr-approver"), "").success();
    it_has_the_serial_that_the_kubelet_serves(plane, guest);
    plane.helm("install", "--set image.repository=localhost/csr-approver --wait --timeout 4m").success();
}
