{{- $it := dict "root" . "name" "openshift-csr-approver" }}
{{- $gate := include "gate" . }}
{{- /* A dry run approves nothing, so parameters from before it must not keep nodes out. */}}
{{- $isOff := or (not $gate) (has "--dry-run" .Values.extraArgs) }}
{{- $client := include "granted" (dict "root" . "key" "clientCertificates") }}
{{- $agents := include "granted" (dict "root" . "key" "agents") -}}
apiVersion: v1
kind: ConfigMap
{{ include "metadata" $it }}
data:
  spec.yaml: {{ include "spec" . }}
---
{{ include "account" $it }}
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  {{- range compact (list "kubelet-serving" (and $client "kube-apiserver-client-kubelet") (and $agents "kube-apiserver-client")) }}
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/{{ . }}]
    verbs: [approve]
  {{- end }}
  {{- if or $client $agents }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  {{- end }}
  {{- if $client }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  {{- end }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [csr-approver.internal]
    resources: [noderecords]
    verbs: [get, list, create, update, delete]
  {{- if $gate }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [openshift-csr-approver-approvals]
    verbs: [get]
  {{- end }}
  {{- if .Values.hostNetwork }}
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [hostnetwork-v2]
    verbs: [use]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "metadata" $it }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $it.name }}]
    verbs: [get, list, watch]
  {{- /* The gate is in force only while the approver may patch its Namespace. */}}
  {{- if not $isOff }}
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ quote .Release.Namespace }}]
    verbs: [get, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    resourceNames: [{{ $it.name }}]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "metadata" $it }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $it.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $it.name }}, namespace: {{ quote .Release.Namespace }}}
---
{{- $port := ternary 19573 8080 .Values.hostNetwork }}
{{- $loopback := and .Values.hostNetwork (not (or .Values.metrics.service.enabled .Values.metrics.serviceMonitor.enabled)) }}
{{- $listen := printf "--metrics-listen=%s:%d" (ternary "127.0.0.1" "$(POD_IP)" $loopback) $port }}
{{- $pod := dict "replicas" .Values.replicas "port" $port "onHost" .Values.hostNetwork "loopback" $loopback }}
{{ include "deployment" (merge (set $pod "args" (concat (list "run" "--watch" $listen) .Values.extraArgs (ternary list (list "--no-gate") (eq $gate "true")) (list (print "--spec-configmap=" .Release.Namespace)))) $it) }}
