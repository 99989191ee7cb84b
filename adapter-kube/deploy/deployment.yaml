apiVersion: v1
kind: Namespace
metadata:
  name: "csr-approver"
  annotations:
    openshift.io/node-selector: ""
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: openshift-csr-approver
  namespace: "csr-approver"
data:
  spec.yaml: |
    # List every node, by the name that `oc get nodes` shows, with the names and
    # addresses that it may have in its serving certificate. Then set the image
    # below, and apply this file. `csr-approver import` writes such a list.
    # A spec in the full form needs more permissions: use `csr-approver manifests`.
    node-01.example.com:
      names: [node-01.example.com]
      ips: [192.0.2.10]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: openshift-csr-approver
  namespace: "csr-approver"
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: openshift-csr-approver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: openshift-csr-approver
subjects:
  - kind: ServiceAccount
    name: openshift-csr-approver
    namespace: "csr-approver"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: openshift-csr-approver
rules:
  - apiGroups: ["certificates.k8s.io"]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch]
  - apiGroups: ["certificates.k8s.io"]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: ["certificates.k8s.io"]
    resources: [signers]
    resourceNames: [kubernetes.io/kubelet-serving]
    verbs: [approve]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: openshift-csr-approver
  namespace: "csr-approver"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: openshift-csr-approver
  template:
    metadata:
      labels:
        app.kubernetes.io/name: openshift-csr-approver
    spec:
      serviceAccountName: openshift-csr-approver
      automountServiceAccountToken: false
      priorityClassName: system-cluster-critical
      restartPolicy: Always
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: openshift-csr-approver}}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node-role.kubernetes.io/master, operator: Exists}
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
        - {key: CriticalAddonsOnly, operator: Exists}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: openshift-csr-approver
          image: "registry.example/csr-approver:0.2.0"
          args:
            - run
            - --watch
            - --metrics-listen=$(POD_IP):8080
            - --spec=/var/run/config/node-csr-spec/spec.yaml
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: 8080}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: 8080}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: node-csr-spec, mountPath: /var/run/config/node-csr-spec, readOnly: true}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - name: node-csr-spec
          configMap: {name: openshift-csr-approver}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3600}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: openshift-csr-approver
  namespace: "csr-approver"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [openshift-csr-approver]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: openshift-csr-approver
  namespace: "csr-approver"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: openshift-csr-approver
subjects:
  - kind: ServiceAccount
    name: openshift-csr-approver
    namespace: "csr-approver"
