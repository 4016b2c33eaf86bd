apiVersion: 1
providers:
  - name: thinktap
    type: file
    options:
      path: /etc/grafana/dashboards
