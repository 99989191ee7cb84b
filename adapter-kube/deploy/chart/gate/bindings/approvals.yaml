policyName: openshift-csr-approver-approvals
validationActions: [Deny]
paramRef: {name: "OUR_NAMESPACE", parameterNotFoundAction: Allow}
