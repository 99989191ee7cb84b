# An install shaped like openshift-csr-approver's: its names, its permissions and its lasting token.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: old}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: &it {name: openshift-csr-approver, namespace: old}}
  - {apiVersion: v1, kind: ConfigMap, metadata: *it, data: {spec.yaml: "m1: {names: [m1], ips: [10.0.0.1]}\n"}}
  - apiVersion: v1
    kind: Secret
    type: kubernetes.io/service-account-token
    metadata: {<<: *it, annotations: {kubernetes.io/service-account.name: openshift-csr-approver}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: openshift-csr-approver}
    rules:
      - {apiGroups: &group [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get, list, patch]}
      - {apiGroups: *group, resources: [certificatesigningrequests/approval], verbs: [update]}
      - {apiGroups: *group, resources: [signers], resourceNames: [kubernetes.io/kubelet-serving], verbs: [approve]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: openshift-csr-approver}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: openshift-csr-approver}
    subjects: [{<<: *it, kind: ServiceAccount}]
  - apiVersion: batch/v1
    kind: CronJob
    metadata: *it
    spec:
      schedule: "0,30 * * * *"
      jobTemplate:
        spec:
          template:
            spec:
              restartPolicy: OnFailure
              containers: [{name: openshift-csr-approver, image: example/old}]
              volumes: [{name: service-account, secret: {secretName: openshift-csr-approver}}]
