# safe4 on PostgreSQL, with an agent that has no other way out. See docs/deploy.md.
name: safe4

services:
  safe4:
    build: ../..
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      DATABASE_URL: postgres://safe4:${POSTGRES_PASSWORD:?set it in .env}@postgres/safe4?sslmode=disable
      RESEARCHER_TOKEN: ${RESEARCHER_TOKEN:?set it in .env}
      SAFE4_OPERATOR_TOKEN: ${SAFE4_OPERATOR_TOKEN:?set it in .env}
      SAFE4_CONSOLE_URL: http://console:8404
    volumes:
      # A folder: a mounted file would keep its old text when an editor replaces it.
      - ./config:/etc/safe4:ro
      - safe4:/data
    networks:
      agents:
      database:
      outside:
        aliases: [console]
    ports:
      - 127.0.0.1:8404:8404
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8403/readyz"]
      interval: 5s
      start_period: 1m
    stop_grace_period: 45s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: safe4
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      # By TCP, since the server that sets up a new database listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, safe4]
      interval: 2s
      start_period: 1m

  agent:
    image: ${AGENT_IMAGE:-your-agent}
    profiles: [agent]
    depends_on:
      safe4: {condition: service_healthy}
    environment:
      HTTPS_PROXY: &proxy http://researcher:${RESEARCHER_TOKEN}@safe4:8402
      HTTP_PROXY: *proxy
      https_proxy: *proxy
      http_proxy: *proxy
      NO_PROXY: &direct safe4,localhost,127.0.0.1
      no_proxy: *direct
      NODE_USE_ENV_PROXY: "1"
      SSL_CERT_FILE: &ca /etc/safe4/ca.pem
      NODE_EXTRA_CA_CERTS: *ca
      REQUESTS_CA_BUNDLE: *ca
      CURL_CA_BUNDLE: *ca
      SAFE4_URL: http://safe4:8403
      SAFE4_TOKEN: ${RESEARCHER_TOKEN}
    configs:
      - {source: ca, target: *ca}
    networks: [agents]
    # With raw sockets it could address the console from this network.
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

configs:
  ca:
    file: ./ca.pem

networks:
  agents: {internal: true}
  database: {internal: true}
  outside:

volumes:
  safe4:
  postgres:
