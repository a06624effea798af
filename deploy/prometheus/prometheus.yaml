global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  # By DNS, so that `docker compose up --scale worker=3` gives three targets.
  - job_name: streampz
    dns_sd_configs:
      - {names: [worker], type: A, port: 8080}
