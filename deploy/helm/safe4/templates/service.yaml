apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "safe4.labels" . | nindent 4 }}
spec:
  selector: {{- include "safe4.selector" . | nindent 4 }}
  ports:
    - {name: egress, port: 8402, targetPort: egress}
    - {name: api, port: 8403, targetPort: api}
    {{- if .Values.consoleFrom }}
    - {name: console, port: 8404, targetPort: console}
    {{- end }}
