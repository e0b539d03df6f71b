# HEADGATE_TOKEN=... docker compose -f deploy/docker/compose.yaml up --build
# Add your app as a service; it reaches Redis at redis://redis:6379 and the daemon at http://headgate:7480.
name: headgate

services:
  headgate:
    build: { context: ../.., dockerfile: deploy/docker/Dockerfile }
    hostname: headgate
    environment:
      REDIS_URL: redis://redis:6379
      HEADGATE_TOKEN: ${HEADGATE_TOKEN:?set it, for example to the output of openssl rand -hex 24}
    ports: ["127.0.0.1:7480:7480"]
    volumes:
      # The folder and not the file, so that a reload sees what an editor saved.
      - .:/etc/headgate:ro
      - data:/var/lib/headgate
    depends_on: [redis]
    restart: unless-stopped
    stop_grace_period: 30s
    # A weight keeps the daemon measuring under overload. With a limit it would measure itself.
    cpu_shares: 8192
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  redis:
    image: redis:7-bookworm
    # Headgate saves long-window counters itself, and restores them to an empty Redis.
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    restart: unless-stopped

volumes:
  data: {}
