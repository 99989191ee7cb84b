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
  - apiGroups: ["csr-approver.internal"]
    resources: [noderecords]
    verbs: [get, list, create, update, delete]
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [openshift-csr-approver-approvals]
    verbs: [get]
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
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: openshift-csr-approver}}
          matchLabelKeys: [pod-template-hash]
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
          image: "registry.example/csr-approver:0.3.0"
          args:
            - run
            - --watch
            - --metrics-listen=$(POD_IP):8080
            - --spec-configmap=csr-approver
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
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3600}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
---
# The gate needs Kubernetes 1.30. For an older cluster, give `csr-approver manifests` the flag --no-gate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: openshift-csr-approver-guard
spec:
  # Lets the approver change nothing on its Namespace but its own annotations.
  # It has no parameters, so the approver cannot turn it off, and Fail cannot hit anybody else.
  failurePolicy: Fail
  matchConstraints:
    # These defaults are written out, or a later server-side apply would conflict with them.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces], scope: "*"}
  matchConditions:
    - name: the-approver-writes
      expression: request.userInfo.username == 'system:serviceaccount:' + request.name + ':openshift-csr-approver'
  variables:
    - {name: after, expression: "object.metadata.?annotations.orValue({})"}
    - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - expression: >-
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?generateName == oldObject.metadata.?generateName &&
        variables.after.all(k, k.startsWith('csr-approver/') || (k in variables.before && variables.before[k] == variables.after[k])) &&
        variables.before.all(k, k.startsWith('csr-approver/') || k in variables.after)
      reason: Forbidden
      message: csr-approver may change only the annotations that start with csr-approver/
---
# The gate needs Kubernetes 1.30. For an older cluster, give `csr-approver manifests` the flag --no-gate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: openshift-csr-approver-guard
spec:
  policyName: openshift-csr-approver-guard
  validationActions: [Deny]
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
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: ["csr-approver"]
    verbs: [get, patch]
  - apiGroups: ["rbac.authorization.k8s.io"]
    resources: [roles, rolebindings]
    resourceNames: [openshift-csr-approver]
    verbs: [get]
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
---
# The gate needs Kubernetes 1.30. For an older cluster, give `csr-approver manifests` the flag --no-gate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: openshift-csr-approver-approvals
spec:
  # Refuses approvals that go around the spec. Its parameters are annotations on the approver's Namespace.
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Namespace}
  matchConstraints:
    # These defaults are written out, or a later server-side apply would conflict with them.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [certificates.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [certificatesigningrequests/approval]
        scope: "*"
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces], resourceNames: ["csr-approver"], scope: "*"}
  matchConditions:
    - name: somebody-else-approves-or-a-probe
      expression: >-
        (request.resource.resource == 'namespaces'
        ? request.dryRun && object.metadata.?annotations[?'csr-approver/probe'].orValue('') == 'approvals'
        : request.userInfo.username != 'system:serviceaccount:' + params.metadata.name + ':openshift-csr-approver' &&
        object.?status.?conditions.orValue([]).exists(c, c.type == 'Approved')) &&
        !has(params.metadata.deletionTimestamp) &&
        authorizer.serviceAccount(params.metadata.name, 'openshift-csr-approver').group('').resource('namespaces')
        .namespace(params.metadata.name).name(params.metadata.name).check('patch').allowed()
  variables:
    - name: before
      expression: oldObject.?status.?conditions.orValue([]).filter(c, c.type == 'Approved')
    - name: addsOurReason
      expression: >-
        object.status.conditions.exists(c, c.type == 'Approved' && c.?reason.orValue('') == 'CSRApproverApprove') &&
        !variables.before.exists(c, c.?reason.orValue('') == 'CSRApproverApprove')
    - name: isAdmin
      expression: >-
        authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicybindings').check('delete').allowed()
    # `doctor` reads this as JSON.
    - name: alsoExempt
      expression: >-
        []
    - name: requester
      expression: oldObject.spec.?username.orValue('')
    - name: requesterIsBanned
      expression: >-
        variables.requester.matches('^system:(node|ovn-node|multus|wicd-node):.') &&
        [variables.requester.split(':', 3)[2].lowerAscii()].exists(node,
        params.metadata.?annotations[?'csr-approver/banned-first-labels'].orValue('').contains(' ' + node.split('.')[0] + ' ') ||
        params.metadata.?annotations[?'csr-approver/banned'].orValue('').contains(' ' + (node + ' ').replace('. ', ' ')))
    - name: isGatedJoin
      expression: >-
        oldObject.spec.signerName == 'kubernetes.io/kube-apiserver-client-kubelet' &&
        !variables.requester.startsWith('system:node:') &&
        params.metadata.?annotations[?'csr-approver/joins'].orValue('') == 'gated'
    # If the approver may not approve joins, others must be able to.
    - name: approverMayApproveJoins
      expression: >-
        ['kubernetes.io/kube-apiserver-client-kubelet', 'kubernetes.io/*'].exists(signer,
        authorizer.serviceAccount(params.metadata.name, 'openshift-csr-approver')
        .group('certificates.k8s.io').resource('signers').name(signer).check('approve').allowed())
    # The requester chose the name, and an admin may paste this into a shell.
    - name: overrule
      expression: >-
        'To overrule it, run: kubectl certificate approve ' +
        (object.metadata.name.matches('^[A-Za-z0-9][-A-Za-z0-9._]{0,252}$') ? object.metadata.name : 'NAME') +
        ' --as=system:serviceaccount:' + params.metadata.name + ':openshift-csr-approver'
  validations:
    # Only the first refusal is reported, so the probe's two come first. A message cannot ask the authorizer.
    - expression: >-
        request.resource.resource != 'namespaces' ||
        params.metadata.?annotations[?'csr-approver/joins'].orValue('') != 'gated' || !variables.approverMayApproveJoins
      reason: Forbidden
      messageExpression: "'in force at ' + params.metadata.?annotations[?'csr-approver/spec-version'].orValue('no version') + ', joins are gated'"
    - expression: request.resource.resource != 'namespaces'
      reason: Forbidden
      messageExpression: "'in force at ' + params.metadata.?annotations[?'csr-approver/spec-version'].orValue('no version') + ', joins are open'"
    - expression: size(variables.before) > 0 || !variables.requesterIsBanned
      reason: Forbidden
      messageExpression: "'csr-approver has banned the node that filed this request. ' + variables.overrule"
    - expression: >-
        size(variables.before) > 0 || !variables.isGatedJoin ||
        request.userInfo.username in
        ['system:serviceaccount:openshift-cluster-machine-approver:machine-approver-sa'] + variables.alsoExempt ||
        (variables.addsOurReason && variables.isAdmin) || !variables.approverMayApproveJoins
      reason: Forbidden
      messageExpression: "'csr-approver decides who joins, and kubectl describe csr says why this request waits. ' + variables.overrule"
    - expression: "!variables.addsOurReason || variables.isAdmin"
      reason: Forbidden
      messageExpression: "'only csr-approver and admins may approve with the reason CSRApproverApprove. ' + variables.overrule"
---
# The gate needs Kubernetes 1.30. For an older cluster, give `csr-approver manifests` the flag --no-gate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: openshift-csr-approver-approvals
spec:
  policyName: openshift-csr-approver-approvals
  validationActions: [Deny]
  paramRef: {name: "csr-approver", parameterNotFoundAction: Allow}
---
# The gate needs Kubernetes 1.30. For an older cluster, give `csr-approver manifests` the flag --no-gate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: openshift-csr-approver-bans
spec:
  # Refuses the writes of a banned node and of its agents. Its two bindings say which writes it sees.
  # Never use Fail here: an error about the parameters would then refuse every write in the cluster.
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: Namespace}
  matchConstraints:
    # These defaults are written out, or a later server-side apply would conflict with them.
    matchPolicy: Equivalent
    # It matches every namespace. Without it, nobody can delete what is left in a namespace that has vanished.
    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: Exists}]}
    objectSelector: {}
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: "*"}
  matchConditions:
    - name: a-banned-node-writes-or-a-probe
      expression: >-
        (request.userInfo.username.matches('^system:(node|ovn-node|multus|wicd-node):.')
        ? [request.userInfo.username.split(':', 3)[2].lowerAscii()].exists(node,
        params.metadata.?annotations[?'csr-approver/banned-first-labels'].orValue('').contains(' ' + node.split('.')[0] + ' ') ||
        params.metadata.?annotations[?'csr-approver/banned'].orValue('').contains(' ' + (node + ' ').replace('. ', ' ')))
        : request.dryRun && request.resource.resource == 'namespaces' && request.name == params.metadata.name &&
        object.metadata.?annotations[?'csr-approver/probe'].orValue('') == 'bans') &&
        !has(params.metadata.deletionTimestamp) &&
        authorizer.serviceAccount(params.metadata.name, 'openshift-csr-approver').group('').resource('namespaces')
        .namespace(params.metadata.name).name(params.metadata.name).check('patch').allowed()
  validations:
    - expression: "false"
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username.matches('^system:(node|ovn-node|multus|wicd-node):.')
        ? 'csr-approver has banned this node. To lift the ban, remove the node from banned in the spec.'
        : 'in force at ' + params.metadata.?annotations[?'csr-approver/spec-version'].orValue('no version')
---
# The gate needs Kubernetes 1.30. For an older cluster, give `csr-approver manifests` the flag --no-gate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: openshift-csr-approver-bans
spec:
  # The API server looks up the Namespace of each write that a binding matches, and can miss a new one
  # (kubernetes#135352). So in a namespace, this matches only what a node or an agent may write.
  policyName: openshift-csr-approver-bans
  validationActions: [Deny]
  paramRef: {name: "csr-approver", parameterNotFoundAction: Allow}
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
---
# The gate needs Kubernetes 1.30. For an older cluster, give `csr-approver manifests` the flag --no-gate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: openshift-csr-approver-bans-system
spec:
  # Agents have more rights in these namespaces, which are never new.
  policyName: openshift-csr-approver-bans
  validationActions: [Deny]
  paramRef: {name: "csr-approver", parameterNotFoundAction: Allow}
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
---
# Deleting this deletes every record. To uninstall and keep them, give `delete` the flag -l '!csr-approver/keep'.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderecords.csr-approver.internal
  labels:
    csr-approver/keep: "true"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: csr-approver.internal
  scope: Cluster
  names: {kind: NodeRecord, listKind: NodeRecordList, plural: noderecords, singular: noderecord}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Last expiry, type: string, jsonPath: .spec.lastExpiry}
        - {name: Left out, type: integer, jsonPath: .spec.leftOut.count}
      schema:
        openAPIV3Schema:
          description: The certificates of one node from the last 400 days, and any older one that is valid, whoever approved them. Read these with `csr-approver certificates`.
          type: object
          required: [spec]
          properties:
            spec:
              description: The record.
              type: object
              required: [format, node, lastExpiry, certificates]
              properties:
                format: {type: integer, description: The version of this record's format. A release leaves a later format alone.}
                node: {type: string, description: "The node's name. If no object can have that name, the record is named by its digest."}
                lastExpiry: {type: string, format: date-time, description: When the last of the node's certificates expires.}
                certificates:
                  description: "The 48 certificates of each kind that expire last, or 144 for the agents."
                  type: array
                  items:
                    description: One certificate.
                    type: object
                    required: [notAfter, issuer, serial, notBefore, keySha256, sans, requester, csr, uid]
                    properties:
                      kind: {type: string, description: "The kind of request: serving, renewal, bootstrap or agent. It is absent for any other."}
                      notAfter: {type: string, format: date-time, description: When it expires.}
                      issuer: {type: string, description: "The CA's name, and the id of its key."}
                      serial: {type: string, description: "The serial number in lower-case hex, with no leading zeros."}
                      notBefore: {type: string, format: date-time, description: When it becomes valid.}
                      keySha256: {type: string, description: "SHA-256 of its public key, as a DER SubjectPublicKeyInfo."}
                      sans: {type: string, description: "Its names and addresses with commas between, cut at 2,000 bytes."}
                      requester: {type: string, description: The user who filed the CSR.}
                      csr: {type: string, description: The CSR's name.}
                      uid: {type: string, description: The CSR's uid.}
                      approvedBy: {type: string, description: "The reason of the CSR's Approved condition, cut at 100 bytes."}
                      specSha256: {type: string, description: "If csr-approver approved it, the first 12 digits of the spec's SHA-256."}
                      agent: {type: string, description: "For an agent's certificate: ovn, multus or wicd."}
                leftOut:
                  description: The certificates that did not fit. None of them expires after those that were kept.
                  type: object
                  required: [count, until, digests]
                  properties:
                    count: {type: integer, description: "How many there are. From 256 on, this is an estimate."}
                    until: {type: string, format: date-time, description: When the last of them expires.}
                    digests:
                      description: The lowest of their digests, by which none is counted twice.
                      type: array
                      items: {type: integer, format: int64, description: The first four bytes of a SHA-256.}
