{{- $name := "openshift-csr-approver" }}
{{- $metrics := .Values.metrics }}
{{- if or $metrics.service.enabled $metrics.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
{{ include "metadata" (dict "root" . "name" $name) }}
spec:
  selector:
    app.kubernetes.io/name: {{ $name }}
  # A pod that is not ready has the most to tell.
  publishNotReadyAddresses: true
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "metadata" (dict "root" . "name" $name "labels" $metrics.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: csr-approver
  endpoints:
    - port: metrics
      {{- with $metrics.serviceMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
    {{- if .Values.webhook.enabled }}
    - port: https
      {{- with $metrics.serviceMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      scheme: https
      tlsConfig:
        serverName: {{ $name }}-webhook.{{ .Release.Namespace }}.svc
        {{- if eq .Values.webhook.issuer "openshift" }}
        ca: {configMap: {name: openshift-service-ca.crt, key: service-ca.crt}}
        {{- else if eq .Values.webhook.issuer "secret" }}
        ca: {configMap: {name: {{ $name }}-webhook-ca, key: ca.crt}}
        {{- else }}
        ca: {secret: {name: {{ $name }}-webhook, key: ca.crt}}
        {{- end }}
    {{- end }}
{{- if and .Values.webhook.enabled (eq .Values.webhook.issuer "secret") }}
---
apiVersion: v1
kind: ConfigMap
{{ include "metadata" (dict "root" . "name" (print $name "-webhook-ca")) }}
data:
  ca.crt: {{ quote .Values.webhook.caBundle }}
{{- end }}
{{- end }}
{{- if $metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "metadata" (dict "root" . "name" $name "labels" $metrics.prometheusRule.labels) }}
spec:
  {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
