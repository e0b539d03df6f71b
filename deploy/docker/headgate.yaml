redis: ${REDIS_URL}
listen: 0.0.0.0:7480
token: ${HEADGATE_TOKEN}
dataDir: /var/lib/headgate

rules:
  - name: per-user
    match: { user: "*" }
    per: [user]
    limit: 100
    window: 1m

  # With no CPU limit on this container, cpu is the whole machine's.
  - name: service
    limit: 1000
    window: 1s
    adaptive:
      targets: { cpu: 0.8, eventLoop: 0.8 }
