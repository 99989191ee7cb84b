{{/* Objects have the names that `csr-approver manifests` gives them, so a cluster takes one release. */}}

{{/* `helm upgrade --reuse-values` brings no new default, so any value that a release has added may be missing. */}}

{{/* Helm's usual labels. Takes root and name. */}}
{{- define "labels" -}}
app.kubernetes.io/name: {{ .name }}
app.kubernetes.io/instance: {{ quote .root.Release.Name }}
app.kubernetes.io/version: {{ quote .root.Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ quote .root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" | trunc 63 | trimAll "-_." | quote }}
{{- end }}

{{/* Takes root and name; and cluster for an object with no namespace, labels and annotations. */}}
{{- define "metadata" -}}
metadata:
  name: {{ .name }}
  {{- if not .cluster }}
  namespace: {{ quote .root.Release.Namespace }}
  {{- end }}
  labels: {{ merge (dict "app.kubernetes.io/part-of" "csr-approver") (.labels | default dict) .root.Values.labels (include "labels" . | fromYaml) | toJson }}
  {{- with merge dict (.annotations | default dict) .root.Values.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}

{{/* A service account, and the start of its role. Takes root and name. */}}
{{- define "account" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "metadata" . }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "metadata" (merge (dict "cluster" true) .) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .name }}, namespace: {{ quote .root.Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "metadata" (merge (dict "cluster" true) .) }}
{{- end }}

{{/* Helm deletes the text <no value> from all that it renders, unless it is escaped. */}}
{{- define "spec" -}}
  {{- required "give the list of nodes: --set-file spec=spec.yaml" .Values.spec | quote | replace "<no value>" `\x3cno value>` }}
{{- end }}

{{- define "image" -}}
  {{- $tag := .Values.image.tag }}
  {{- /* A number in a values file is a float. YAML has turned 0123 into 83, and 1.0 into 1. */}}
  {{- if kindIs "float64" $tag }}
    {{- if or (lt $tag 1e6) (ge $tag 1e15) (ne $tag (floor $tag)) }}
      {{- fail (printf "put quotes around image.tag, or give it with --set-string: YAML has read it as the number %v" $tag) }}
    {{- end }}
    {{- $tag = int64 $tag }}
  {{- else if not (kindIs "int64" $tag) }}
    {{- $tag = $tag | default .Chart.AppVersion }}
  {{- end }}
  {{- printf "%s:%v" (required "set image.repository to the image that you pushed" .Values.image.repository) $tag | quote }}
{{- end }}

{{/* A thief who takes the node that runs the approver has its token. */}}
{{- define "preferTheControlPlane" -}}
nodeAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      preference: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}
{{- end }}

{{/* Where a pod runs, and as whom. Takes root and onHost; and isJob or tls. */}}
{{- define "pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
priorityClassName: {{ quote $values.priorityClassName }}
hostNetwork: {{ .onHost | default false }}
{{- with $values.dnsPolicy }}
dnsPolicy: {{ . }}
{{- end }}
imagePullSecrets: {{ toJson $values.imagePullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
{{- $affinity := deepCopy ($values.affinity | default dict) }}
{{- if .isJob }}
{{- $affinity = pick $affinity "nodeAffinity" }}
{{- else if not .tls }}
{{- $affinity = merge $affinity (include "preferTheControlPlane" . | fromYaml) }}
{{- end }}
affinity: {{ toJson $affinity }}
tolerations:
  {{- range $values.tolerations }}
  - {{ toJson . }}
  {{- end }}
  {{- if .onHost }}
  - {key: node.kubernetes.io/not-ready, operator: Exists}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists}
  - {key: node.cilium.io/agent-not-ready, operator: Exists}
  {{- end }}
securityContext: {{ mergeOverwrite (fromYaml "{runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}") ($values.podSecurityContext | default dict) | toJson }}
{{- end }}

{{/* What every container of ours has. Takes the root. */}}
{{- define "container" -}}
image: {{ include "image" . }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
securityContext: {{ mergeOverwrite (fromYaml "{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, readOnlyRootFilesystem: true}") (.Values.securityContext | default dict) | toJson }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Takes root, name, replicas, args and port; and tls, onHost and loopback. */}}
{{- define "deployment" -}}
{{- $values := .root.Values -}}
{{- $selector := dict "app.kubernetes.io/name" .name -}}
apiVersion: apps/v1
kind: Deployment
{{ include "metadata" . }}
spec:
  replicas: {{ .replicas }}
  {{- if .onHost }}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge dict $selector $values.podLabels $values.labels (include "labels" . | fromYaml) | toJson }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      serviceAccountName: {{ .name }}
      {{- include "pod" . | nindent 6 }}
      {{- if $values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range $values.topologySpreadConstraints }}
        - {{ deepCopy . | merge (hasKey . "labelSelector" | ternary dict (dict "labelSelector" (dict "matchLabels" $selector))) | toJson }}
        {{- end }}
      {{- /* Without matchLabelKeys, the old pod would push the new one off the control plane. That key needs
      Kubernetes 1.27, so without the gate the scheduler's own spreading must do. */}}
      {{- else if or .tls (include "gate" .root) }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {{ toJson $selector }}}
          {{- if not .tls }}
          matchLabelKeys: [pod-template-hash]
          {{- end }}
      {{- end }}
      containers:
        - name: openshift-csr-approver
          {{- include "container" .root | nindent 10 }}
          args: {{ toJson .args }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}
            {{- with $values.apiServer.host }}
            - {name: KUBERNETES_SERVICE_HOST, value: {{ quote . }}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{ quote $values.apiServer.port }}}
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: {{ if .tls }}https{{ else }}metrics{{ end }}, containerPort: {{ .port }}}
          {{- range $probe, $path := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
          {{ $probe }}:
            httpGet: {path: {{ $path }}, port: {{ $.port }}{{ if $.tls }}, scheme: HTTPS{{ end }}{{ if $.loopback }}, host: 127.0.0.1{{ end }}}
            timeoutSeconds: 5
          {{- end }}
          volumeMounts:
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- if .tls }}
            - {name: node-csr-spec, mountPath: /var/run/config/node-csr-spec, readOnly: true}
            - {name: tls, mountPath: /var/run/secrets/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3600}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
        {{- if .tls }}
        - name: node-csr-spec
          configMap: {name: openshift-csr-approver}
        - name: tls
          secret: {secretName: {{ .name }}}
        {{- end }}
{{- if $values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "metadata" . }}
spec:
  maxUnavailable: {{ toJson $values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{ toJson $selector }}
{{- end }}
{{- end }}
