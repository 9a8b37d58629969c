# safe4 beside one agent, in its pod. Needs Kubernetes 1.29 or later.
#
# A shared pod cannot force the agent through safe4. Its containers have one network
# identity, so whatever a NetworkPolicy lets safe4 reach, the agent reaches directly:
# sellers, and the database's port. This stops an agent that is misled but keeps to its
# proxy settings. For one that runs code of its own, use the Helm chart.
#
# The agent shares loopback too, so there is no console and no admin API here. Run the
# console elsewhere, with the same database, checkpoint key and agents.
#
# The Secret safe4 has the keys database-url, checkpoint.key, operator-token and token-researcher.
apiVersion: v1
kind: ConfigMap
metadata:
  name: safe4-sidecar
data:
  Caddyfile: |
    {
      admin off
      grace_period 30s
      safe4 {
        # With a store of its own, each new pod would start with a new budget.
        store postgres {file./etc/safe4/secrets/database-url}
        checkpoint_key {file./etc/safe4/secrets/checkpoint.key}
        # With no operator, the agent could approve the retry of an action whose outcome is unknown.
        operator ops {file./etc/safe4/secrets/operator-token}
        agent researcher {
          token {file./etc/safe4/secrets/token-researcher}
          task q4-deck {
            text "Research competitor pricing for the Q4 strategy deck"
            budget 5
          }
        }
      }
    }

    :8402 {
      bind 127.0.0.1
      safe4_egress
    }

    :8403 {
      bind 127.0.0.1
      safe4_api
    }
---
apiVersion: v1
kind: Pod
metadata:
  name: researcher
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 50
  securityContext:
    runAsNonRoot: true
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    # It starts before the agent, and ends after it.
    - name: safe4
      restartPolicy: Always
      image: registry.example.com/safe4:0.1.0
      args: [run, --config, /etc/safe4/config/Caddyfile]
      startupProbe:
        exec: {command: [curl, --fail, --silent, "http://127.0.0.1:8403/readyz"]}
        periodSeconds: 2
        timeoutSeconds: 5
        failureThreshold: 90
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: config, mountPath: /etc/safe4/config, readOnly: true}
        - {name: secrets, mountPath: /etc/safe4/secrets, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
  containers:
    - name: agent
      image: registry.example.com/your-agent:1
      env:
        - name: SAFE4_TOKEN
          valueFrom:
            secretKeyRef: {name: safe4, key: token-researcher}
        - {name: SAFE4_URL, value: "http://127.0.0.1:8403"}
        - {name: HTTPS_PROXY, value: "http://researcher:$(SAFE4_TOKEN)@127.0.0.1:8402"}
        - {name: HTTP_PROXY, value: $(HTTPS_PROXY)}
        - {name: https_proxy, value: $(HTTPS_PROXY)}
        - {name: http_proxy, value: $(HTTPS_PROXY)}
        - {name: NO_PROXY, value: "localhost,127.0.0.1"}
        - {name: no_proxy, value: $(NO_PROXY)}
        - {name: NODE_USE_ENV_PROXY, value: "1"}
        - {name: SSL_CERT_FILE, value: /etc/safe4/ca.pem}
        - {name: NODE_EXTRA_CA_CERTS, value: $(SSL_CERT_FILE)}
        - {name: REQUESTS_CA_BUNDLE, value: $(SSL_CERT_FILE)}
        - {name: CURL_CA_BUNDLE, value: $(SSL_CERT_FILE)}
      securityContext:
        runAsUser: 1000
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        # This one file: the CA's key is in the same volume.
        - {name: data, subPath: safe4/ca.pem, mountPath: /etc/safe4/ca.pem, readOnly: true}
  volumes:
    - name: config
      configMap: {name: safe4-sidecar}
    - name: secrets
      secret: {secretName: safe4, defaultMode: 0440}
    - {name: data, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
