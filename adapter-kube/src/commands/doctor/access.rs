//! Permissions that the approver lacks.

use super::Report;
use super::reading::Permissions;

pub fn permissions(Permissions { who, needed: missing, optional }: &Permissions, report: &mut Report) {
    if missing.is_empty() {
        report.note(format!("{who} has every permission that this spec needs"));
    }
    for permission in missing {
        let message = format!("{who} may not {permission}, which this spec needs");
        report.find(
            "missing-permission",
            &permission.resource,
            &message,
            "apply `csr-approver manifests` for this spec",
        );
    }
    for permission in optional {
        let what = if permission.resource == "events" { "reasons show" } else { "certificates may be" };
        report.note(format!("{who} may not {permission}, so {what} only in the log"));
    }
}
