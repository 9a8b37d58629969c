# Example values for the Helm chart. agent.yaml is an agent to go with them.
image: registry.example.com/safe4:0.1.0
agentNamespaces: [agents]
policy: |
  limits {
    daily 500
  }
agents:
  researcher: |
    limits {
      per_payment 0.50
      daily 10
    }
    task q4-deck {
      text "Research competitor pricing for the Q4 strategy deck"
      budget 5
    }
