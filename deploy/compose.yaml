# The variables go in a file .env beside this one; docs/running.md shows it.
name: thinktap

services:
  llama-server:
    image: ghcr.io/ggml-org/llama.cpp:server
    command: [--model, /model.gguf, --jinja, --host, 0.0.0.0, --port, "8080"]
    volumes:
      - type: bind
        source: ${MODEL_FILE:?the path of a GGUF file}
        target: /model.gguf
        read_only: true
    restart: unless-stopped

  thinktap:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    environment:
      THINKTAP_UPSTREAM_URL: http://llama-server:8080
      THINKTAP_PROXY_API_KEYS: '["${API_KEY:?a key for frontends}"]'
      THINKTAP_VIEWER_TOKEN: ${VIEWER_TOKEN:?a token for the viewer and Prometheus}
    ports: ["127.0.0.1:8790:8790", "127.0.0.1:8792:8792"]
    volumes: [thinktap:/data]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than proxy.shutdown_s, so that replies in flight can finish.
    stop_grace_period: 40s
    depends_on: [llama-server]
    restart: unless-stopped

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - ./prometheus/compose-targets.yml:/etc/prometheus/targets.yml:ro
      - prometheus:/prometheus
    secrets:
      - source: viewer-token
        target: /etc/prometheus/thinktap-token
    restart: unless-stopped

  grafana:
    image: docker.io/grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?a password for the user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/thinktap.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]
    restart: unless-stopped

secrets:
  viewer-token:
    environment: VIEWER_TOKEN

volumes:
  thinktap:
  prometheus:
  grafana:
