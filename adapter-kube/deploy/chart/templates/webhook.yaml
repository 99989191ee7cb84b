{{- if .Values.webhook.enabled }}
{{- $webhook := .Values.webhook }}
{{- $name := "openshift-csr-approver-webhook" }}
{{- $it := dict "root" . "name" $name }}
{{- $failClosed := $webhook.failClosed }}
{{- if not (kindIs "bool" $failClosed) }}
  {{- $wantsNoGate := eq (toJson (get (.Values.gate | default dict) "enabled")) "false" }}
  {{- $failClosed = and (not $wantsNoGate) (semverCompare ">=1.28.0-0" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- $onService := dict }}
{{- $onConfiguration := dict }}
{{- if eq $webhook.issuer "openshift" }}
  {{- $onService = dict "service.beta.openshift.io/serving-cert-secret-name" $name }}
  {{- $onConfiguration = dict "service.beta.openshift.io/inject-cabundle" "true" }}
{{- else if eq $webhook.issuer "cert-manager" }}
  {{- $onConfiguration = dict "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
{{- end -}}
{{ include "account" $it }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: v1
kind: Service
{{ include "metadata" (merge (dict "annotations" $onService) $it) }}
spec:
  selector:
    app.kubernetes.io/name: {{ $name }}
  ports:
    - {name: https, port: 443, targetPort: https}
{{- if eq $webhook.issuer "cert-manager" }}
{{- /* A CA of its own, so that renewing the server's certificate leaves the bundle as it is. */}}
{{- range list
  (list "Issuer" "-root" (dict "selfSigned" dict))
  (list "Certificate" "-ca" (dict "isCA" true "commonName" (print $name "-ca") "duration" "87600h" "secretName" (print $name "-ca") "issuerRef" (dict "name" (print $name "-root"))))
  (list "Issuer" "" (dict "ca" (dict "secretName" (print $name "-ca"))))
  (list "Certificate" "" (dict "dnsNames" (list (printf "%s.%s.svc" $name .Release.Namespace)) "secretName" $name "issuerRef" (dict "name" $name)))
}}
---
apiVersion: cert-manager.io/v1
kind: {{ first . }}
{{ include "metadata" (dict "root" $ "name" (print $name (index . 1))) }}
spec: {{ last . | toJson }}
{{- end }}
{{- end }}
---
{{- $args := list "webhook" "--listen=$(POD_IP):8443" "--tls-cert=/var/run/secrets/tls/tls.crt" "--tls-key=/var/run/secrets/tls/tls.key" }}
{{- if not $failClosed }}{{ $args = append $args "--webhook-fail-closed=false" }}{{ end }}
{{- $replacesExempt := kindIs "slice" $webhook.exempt }}
{{- if $replacesExempt }}
  {{- range $webhook.exempt | default (list "") }}{{ $args = append $args (print "--exempt=" (replace "$" "$$" .)) }}{{ end }}
{{- end }}
{{- range $webhook.alsoExempt }}{{ $args = append $args (print "--also-exempt=" (replace "$" "$$" .)) }}{{ end }}
{{ include "deployment" (merge (dict "replicas" $webhook.replicas "args" (concat $args $webhook.extraArgs (list "--spec=/var/run/config/node-csr-spec/spec.yaml")) "port" 8443 "tls" true) $it) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "metadata" (merge (dict "cluster" true "annotations" $onConfiguration) $it) }}
{{- $entries := list (dict "name" "approvals" "policy" "Ignore") }}
{{- if $failClosed }}
  {{- $controllers := list
    "system:kube-controller-manager"
    "system:serviceaccount:kube-system:certificate-controller"
    "system:serviceaccount:openshift-cluster-machine-approver:machine-approver-sa"
    "system:serviceaccount:openshift-infra:cluster-csr-approver-controller"
    "system:serviceaccount:ovn-kubernetes:ovnkube-identity"
    "system:serviceaccount:openshift-network-node-identity:network-node-identity"
    "system:serviceaccount:openshift-windows-machine-config-operator:windows-machine-config-operator"
  }}
  {{- $exempt := concat (ternary $webhook.exempt $controllers $replacesExempt) $webhook.alsoExempt | default list }}
  {{- $ours := printf "system:serviceaccount:%s:openshift-csr-approver" .Release.Namespace }}
  {{- $adminsRun := `object.status.conditions.exists(c, has(c.reason) && c.reason == "CSRApproverApprove") && authorizer.group("admissionregistration.k8s.io").resource("validatingadmissionpolicybindings").check("delete").allowed()` }}
  {{- /* Rotation and recovery must not depend on the webhook's pods, so those approvals are checked only while the pods are up. */}}
  {{- $entries = list
    (dict "name" "approvals" "policy" "Fail" "condition" "not-a-controller" "expression" (printf "!(request.userInfo.username in %s || %s)" (toJson (append $exempt $ours)) $adminsRun))
    (dict "name" "bans" "policy" "Ignore" "condition" "a-controller" "expression" (printf "request.userInfo.username in %s || %s" (toJson $exempt) $adminsRun))
  }}
{{- end }}
webhooks:
  {{- range $entries }}
  - name: {{ .name }}.csr-approver.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    failurePolicy: {{ .policy }}
    {{- if .condition }}
    matchConditions:
      - name: a-kubernetes-signer
        expression: oldObject.spec.signerName.startsWith("kubernetes.io/")
      - name: an-approval
        expression: has(object.status) && has(object.status.conditions) && object.status.conditions.exists(c, c.type == "Approved")
      - name: {{ .condition }}
        expression: {{ quote .expression }}
    {{- end }}
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}, path: /validate}
      {{- if eq $webhook.issuer "secret" }}
      caBundle: {{ required "webhook.caBundle is needed with issuer: secret" $webhook.caBundle | b64enc }}
      {{- end }}
    rules:
      - apiGroups: [certificates.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [certificatesigningrequests/approval]
        scope: "*"
  {{- end }}
{{- end }}
