# An agent behind the Helm chart, released as safe4 in the namespace safe4.
apiVersion: v1
kind: Pod
metadata:
  name: researcher
  namespace: agents
spec:
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: agent
      image: registry.example.com/your-agent:1
      env:
        - name: SAFE4_TOKEN
          valueFrom:
            secretKeyRef: {name: researcher, key: token}
        - {name: SAFE4_URL, value: "http://safe4.safe4.svc:8403"}
        - {name: HTTPS_PROXY, value: "http://researcher:$(SAFE4_TOKEN)@safe4.safe4.svc:8402"}
        - {name: HTTP_PROXY, value: $(HTTPS_PROXY)}
        - {name: https_proxy, value: $(HTTPS_PROXY)}
        - {name: http_proxy, value: $(HTTPS_PROXY)}
        - {name: NO_PROXY, value: "safe4.safe4.svc,localhost,127.0.0.1"}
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
        - {name: ca, mountPath: /etc/safe4, readOnly: true}
  volumes:
    - name: ca
      configMap: {name: safe4-ca}
