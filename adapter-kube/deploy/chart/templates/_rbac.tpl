{{/*
Gives "true" or nothing for the value rbac.KEY. Takes root and key.

If that is unset, it looks for keys in the spec's text. It does not parse the spec, so it may grant
more than is needed.
*/}}
{{- define "granted" -}}
  {{- $given := get (.root.Values.rbac | default dict) .key }}
  {{- if kindIs "bool" $given }}
    {{- ternary "true" "" $given }}
  {{- else }}
    {{- /* Comments go, and quoted text stays. */}}
    {{- $text := regexReplaceAll `("[^"\r\n]*"|'[^'\r\n]*')|(?:^|[\s\x{feff}])#[^\r\n]*` (lower .root.Values.spec) "${1} " }}
    {{- $key := `(^|[\s\x{feff}{,"'])(%s)["']?\s*:` }}
    {{- $needed := dict
      "clientCertificates" (regexMatch (printf $key "client|bootstrap") $text)
      "agents" (and (regexMatch (printf $key "agents") $text) (regexMatch `\b(ovn|multus|wicd)\b` $text))
    }}
    {{- if and (contains "csr-approver/v1" $text) (get $needed .key) }}true{{ end }}
  {{- end }}
{{- end }}
