# Kubewarden's policy server hangs if it may not read the Nodes. This is for the default server's account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: csr-approver-kubewarden
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: csr-approver-kubewarden
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csr-approver-kubewarden}
subjects:
  - {kind: ServiceAccount, name: policy-server, namespace: kubewarden}
