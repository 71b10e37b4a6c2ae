global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files: [alerts.yml]

scrape_configs:
  - job_name: slipway
    # Compose's DNS gives an address for each replica.
    dns_sd_configs:
      - names: [worker, collector]
        type: A
        port: 9464
        refresh_interval: 10s
