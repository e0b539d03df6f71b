# /etc/headgate/headgate.yaml. Anyone on the machine can read it, so put secrets in /etc/headgate/secrets.env.
redis: ${REDIS_URL:-redis://127.0.0.1:6379}
# database: mysql://headgate:${DB_PASSWORD}@db/headgate
dataDir: /var/lib/headgate
# If your service has a CPU or memory limit of its own, measure against that:
# cgroup: /system.slice/shop.service

rules:
  - name: service
    limit: 1000
    window: 1s
    adaptive:
      targets: { cpu: 0.8, eventLoop: 0.8 }
