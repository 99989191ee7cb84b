policyName: openshift-csr-approver-guard
validationActions: [Deny]
