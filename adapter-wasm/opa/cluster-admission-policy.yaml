apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: csr-approver
spec:
  # Where you pushed the annotated module.
  module: registry://registry.example/csr-approver-policy:0.3.0
  mutating: false
  backgroundAudit: false
  failurePolicy: Ignore
  rules:
    - apiGroups: [certificates.k8s.io]
      apiVersions: [v1]
      resources: [certificatesigningrequests/approval]
      operations: [UPDATE]
  # Apply kubewarden-role.yaml first, so that the policy server may read them.
  contextAwareResources:
    - {apiVersion: v1, kind: Node}
  settings:
    spec: |
      master-01:
        names: [master-01, master-01.os.example.com]
        ips: [10.42.0.10]
