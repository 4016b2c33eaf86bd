# Relative paths start at this file's folder.
global:
  scrape_interval: 30s
  evaluation_interval: 1m

rule_files:
  - rules.yml
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard know the job by this name.
  - job_name: thinktap
    # A file that holds viewer.token. Without a token, remove these three lines.
    authorization:
      type: Bearer
      credentials_file: thinktap-token
    file_sd_configs:
      - files: [targets.yml]
