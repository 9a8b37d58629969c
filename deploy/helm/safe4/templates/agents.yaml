{{- if has .Release.Namespace .Values.agentNamespaces }}
{{- fail "agentNamespaces lists the release's own namespace, where a pod could mount safe4's keys: run agents in another" }}
{{- end }}
{{- range .Values.agentNamespaces }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-ca
  namespace: {{ . | quote }}
  labels: {{- include "safe4.labels" $ | nindent 4 }}
data:
  ca.pem: {{ include "safe4.certificate" $ | quote }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-only-way-out
  namespace: {{ . | quote }}
  labels: {{- include "safe4.labels" $ | nindent 4 }}
spec:
  # Every pod, so that none gets out by lacking a label.
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}
          podSelector:
            matchLabels: {{- include "safe4.selector" $ | nindent 14 }}
      ports: [{port: 8402}, {port: 8403}]
    - to: {{ toJson $.Values.dns }}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end }}
