apiVersion: v2
name: safe4
description: A payment firewall for AI agents, as the only way out of their namespaces
type: application
version: 0.1.0
kubeVersion: ">=1.29.0-0"
