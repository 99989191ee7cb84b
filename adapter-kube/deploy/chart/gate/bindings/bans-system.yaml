# Agents have more rights in these namespaces, which are never new.
policyName: openshift-csr-approver-bans
validationActions: [Deny]
paramRef: {name: "OUR_NAMESPACE", parameterNotFoundAction: Allow}
matchResources:
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: In
        values: [kube-system, openshift-ovn-kubernetes, ovn-kubernetes, openshift-multus]
  objectSelector: {}
  resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: Namespaced}
