{{- define "safe4.selector" -}}
app.kubernetes.io/name: safe4
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "safe4.labels" -}}
{{ include "safe4.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* The certificate is public, so a key that was saved in the same file must not go with it. */}}
{{- define "safe4.certificate" -}}
{{- if contains "PRIVATE KEY" .Values.caCertificate }}
{{- fail "caCertificate holds a private key, which agents would get: give the certificate alone" }}
{{- else if not (contains "-----BEGIN CERTIFICATE-----" .Values.caCertificate) }}
{{- fail "caCertificate is not a PEM certificate: give it with --set-file caCertificate=ca.pem" }}
{{- end }}
{{- .Values.caCertificate }}
{{- end }}

{{- define "safe4.caddyfile" -}}
{
  admin off
  grace_period 30s
  safe4 {
    store postgres {file./etc/safe4/secrets/database-url}
    ca /etc/safe4/config/ca.pem /etc/safe4/secrets/ca.key
    checkpoint_key {file./etc/safe4/secrets/checkpoint.key}
    operator ops {file./etc/safe4/secrets/operator-token}
    {{- .Values.policy | trim | nindent 4 }}
    {{- range $name, $lines := .Values.agents }}
    agent {{ $name }} {
      token {file./etc/safe4/secrets/token-{{ $name }}}
      {{- $lines | trim | nindent 6 }}
    }
    {{- end }}
  }
}

:8402 {
  safe4_egress {
    {{- .Values.egress | trim | nindent 4 }}
  }
}

:8403 {
  safe4_api
}

:8404 {
  {{- if not .Values.consoleFrom }}
  bind 127.0.0.1
  {{- end }}
  safe4_console
}
{{ end }}
