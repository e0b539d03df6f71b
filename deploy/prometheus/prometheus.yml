# Merge this into your own prometheus.yml. Give each Headgate namespace a job of its own, named headgate or headgate-*.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: headgate
    scrape_interval: 15s
    static_configs:
      # Every daemon. /metrics needs no token, but a daemon that listens beyond loopback must have one set.
      - targets: ["127.0.0.1:7480"]
