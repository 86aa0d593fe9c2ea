# docker compose up                  the service on 127.0.0.1:8000, with the demo's models
# docker compose --profile gpu up    also a replica on the GPU, on 127.0.0.1:8001
# docker compose exec upriver cat /data/token    the token that the first start made
name: upriver

x-replica: &replica
  environment:
    UPRIVER_DATABASE_URL: postgresql://upriver@database/upriver
    PGPASSFILE: /secrets/pgpass
  volumes:
    - data:/data
    - secrets:/secrets:ro
  depends_on:
    database: { condition: service_healthy }
  networks: [default, database]
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  upriver:
    <<: *replica
    build: { context: ., target: serve }
    ports: ["127.0.0.1:8000:8000"]

  upriver-gpu:
    <<: *replica
    profiles: [gpu]
    build: { context: ., target: gpu }
    ports: ["127.0.0.1:8001:8000"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  demo:
    build: { context: ., target: demo }
    # On the service's own loopback, `upriver push` uses the token in the data folder.
    network_mode: service:upriver
    environment:
      UPRIVER_URL: http://127.0.0.1:8000
    volumes: ["data:/data:ro"]
    depends_on:
      upriver: { condition: service_healthy }

  database:
    image: &postgres postgres:17
    environment:
      POSTGRES_USER: upriver
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro
    healthcheck:
      # Over TCP, because a temporary server answers on the socket while the cluster is made.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=upriver]
      interval: 2s
      start_period: 60s
    depends_on:
      password: { condition: service_completed_successfully }
    networks: [database]
    restart: unless-stopped

  # Draws the database's password, once.
  password:
    image: *postgres
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        [ -s /secrets/password ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > /secrets/password
        echo "*:*:*:upriver:$$(cat /secrets/password)" > /secrets/pgpass
        chown 10001 /secrets/pgpass
    volumes: ["secrets:/secrets"]
    network_mode: none

networks:
  database:
    internal: true

volumes:
  data:
  database:
  secrets:
