apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "safe4.labels" . | nindent 4 }}
data:
  Caddyfile: {{ include "safe4.caddyfile" . | quote }}
  ca.pem: {{ include "safe4.certificate" . | quote }}
