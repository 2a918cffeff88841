# A relay with TLS and daily backups. Copy example.env to .env, then: docker compose up -d
name: knoot

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # it rotates

x-knoot: &knoot
  <<: *confined
  build: ..
  init: true
  tmpfs: [/tmp]
  volumes:
    - data:/data
    # A folder of the host's, because `docker compose down -v` deletes every volume.
    - ./backups:/data/backups:z

services:
  # Docker makes that folder for root. This gives it to the relay's user, and ends.
  prepare:
    <<: *knoot
    restart: "no"
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    network_mode: none
    entrypoint: [prepare-backups, /data, /backups]
    volumes: ["data:/data", "./backups:/backups:z"]
    healthcheck:
      disable: true

  relay:
    <<: *knoot
    env_file: .env
    environment:
      KNOOT_DB: &database ${KNOOT_DB:-/data/relay.db}
      KNOOT_PUBLIC_URL: https://${KNOOT_DOMAIN:?set it in selfhost/.env, copied from example.env}
      KNOOT_REGISTRATION: ${KNOOT_REGISTRATION:-first}
      KNOOT_TRUSTED_PROXIES: &caddy-address ${KNOOT_NETWORK:-172.29.74}.2
    depends_on:
      prepare:
        condition: service_completed_successfully

  backup:
    <<: *knoot
    command: [admin, backup, --daily]
    environment:
      KNOOT_DB: *database
    healthcheck:
      disable: true # the image's check is of a relay
    depends_on:
      relay:
        condition: service_healthy

  caddy:
    <<: *confined
    build:
      context: ..
      target: caddy
    cap_add: [NET_BIND_SERVICE]
    environment:
      KNOOT_DOMAIN: ${KNOOT_DOMAIN}
      KNOOT_CERTIFICATE: ${KNOOT_CERTIFICATE:-public}
      KNOOT_REGISTER_FROM: ${KNOOT_REGISTER_FROM:-0.0.0.0/0 ::/0}
      KNOOT_CADDY_OPTIONS: ${KNOOT_CADDY_OPTIONS:-}
      KNOOT_UPSTREAMS: relay:7420
    ports: ["80:80", "443:443", "443:443/udp"]
    volumes:
      - certificates:/data
      - caddy-config:/config
    networks:
      default:
        ipv4_address: *caddy-address

networks:
  default:
    ipam:
      config:
        - subnet: ${KNOOT_NETWORK:-172.29.74}.0/24
          gateway: ${KNOOT_NETWORK:-172.29.74}.1
          # Other containers get the upper half, so the address that the relay trusts is Caddy's alone.
          ip_range: ${KNOOT_NETWORK:-172.29.74}.128/25

volumes:
  data:
  certificates:
  caddy-config:
