# The API server looks up the Namespace of each write that a binding matches, and can miss a new one
# (kubernetes#135352). So in a namespace, this matches only what a node or an agent may write.
policyName: openshift-csr-approver-bans
validationActions: [Deny]
paramRef: {name: "OUR_NAMESPACE", parameterNotFoundAction: Allow}
matchResources:
  matchPolicy: Equivalent
  namespaceSelector: {}
  objectSelector: {}
  resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: Cluster}
    - apiGroups: ["*"]
      apiVersions: ["*"]
      operations: ["*"]
      resources: ["*/status", pods, pods/eviction, events, leases, serviceaccounts/token, podcertificaterequests, egressqoses]
      scope: Namespaced
