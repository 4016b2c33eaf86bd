# compose.yaml mounts this as targets.yml.
- targets: ["thinktap:8792"]
