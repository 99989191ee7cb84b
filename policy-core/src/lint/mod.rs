//! Can one node obtain another's identity? What a spec allows that its author may not mean.

mod pools;
mod reach;
mod sharing;

use crate::{Facts, Finding, Policy};

impl Policy {
    /// What the spec allows that its author may not mean, [`Policy::warnings`] included. Windows
    /// are examined only if `facts` has the time. A sound spec has no findings.
    pub fn lint(&self, facts: &Facts) -> Vec<Finding> {
        let spec = &self.spec;
        let mut findings = spec.warnings.clone();
        sharing::names(spec, &mut findings);
        sharing::addresses(spec, &mut findings);
        sharing::ranges(spec, &mut findings);
        pools::overlapping_patterns(spec, &mut findings);
        pools::colliding_templates(spec, &mut findings);
        reach::grants(spec, &mut findings);
        reach::bootstrap(spec, &mut findings);
        if let Some(now) = facts.now {
            reach::windows(spec, now, &mut findings);
        }
        findings
    }
}
