{{/*
Gives "true" or nothing: whether to install the gate. Takes the root.

It goes by the version, because under `helm template` APIVersions.Has is false for the policies' kind.
*/}}
{{- define "gate" -}}
  {{- $given := get (.Values.gate | default dict) "enabled" }}
  {{- $isPossible := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
  {{- if not (kindIs "bool" $given) }}
    {{- if $isPossible }}true{{ end }}
  {{- else if and $given (not $isPossible) }}
    {{- fail (printf "the gate needs Kubernetes 1.30, and this is %s; set gate.enabled=false to install without it" .Capabilities.KubeVersion.Version) }}
  {{- else if $given }}true{{ end }}
{{- end }}
