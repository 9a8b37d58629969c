apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "safe4.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "safe4.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson .Values.agentNamespaces }}}
      ports: [{port: 8402}, {port: 8403}]
    {{- with .Values.consoleFrom }}
    - from: {{ toJson . }}
      ports: [{port: 8404}]
    {{- end }}
