# Required: the image that you built from the Dockerfile and pushed, with its tag or digest.
image: ""
imagePullSecrets: []

replicas: 2

# A Secret in the release's namespace, with the keys database-url, operator-token,
# checkpoint.key, ca.key, and token-NAME for each agent. Any other key of it can be
# named in the policy as {file./etc/safe4/secrets/KEY}.
secret: safe4

# Required: the certificate of ca.key, as PEM. Give it with --set-file caCertificate=ca.pem.
caCertificate: ""

# Required: where agents run. Every pod there can then reach the gateway and the
# cluster's DNS, and nothing else. The namespaces must exist.
agentNamespaces: []

# Required: each agent's name, and the Caddyfile lines of its block. The chart adds its token.
agents: {}
#   researcher: |
#     task q4-deck {
#       text "Research competitor pricing for the Q4 strategy deck"
#       budget 5
#     }

# More Caddyfile lines for the safe4 block, and for safe4_egress.
policy: ""
egress: ""

# NetworkPolicy peers that may reach the console, such as Prometheus. With none it
# listens on loopback, for kubectl port-forward.
consoleFrom: []
#   - namespaceSelector:
#       matchLabels: {kubernetes.io/metadata.name: monitoring}

# The NetworkPolicy peers that are the cluster's DNS.
dns:
  - namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kube-system}
    podSelector:
      matchLabels: {k8s-app: kube-dns}

# A replica joins the Service once /readyz answers. With /healthz here it stays while the
# database is away, so that traffic which pays nothing still passes. With /readyz it leaves.
readinessPath: /healthz

resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 2Gi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
