# Every key that the docker command sends to a swarm, and some that it ignores.
x-nowhere: &nowhere node.labels.nowhere == true

services:
  web:
    image: localhost:1/web:${TAG:-1}
    entrypoint: /bin/sh -c
    command: '"echo $$HOME; serve" a\ b > log && c'
    env_file: web.env
    environment:
      OVERRIDDEN: service
      VERSION: 1.10
      COUNT: 3
      UNSET:
      EMPTY: ""
    user: "1000:1000"
    working_dir: /srv
    hostname: "web{{.Task.Slot}}"
    stop_signal: SIGQUIT
    stop_grace_period: 1m30s
    init: true
    tty: true
    stdin_open: true
    read_only: true
    healthcheck: {test: curl localhost || exit 1, interval: 30s, timeout: 2s, start_period: 1m, start_interval: 1s, retries: 4}
    logging: {options: {max-size: 1m, max-file: 3}}
    volumes:
      - data:/data/
      - ./site:/site:ro,z
      - ~/keys:/keys:rslave
      - /cache
      - shared:/shared:nocopy
      - {type: volume, source: nfs, target: /nfs, read_only: true, volume: {subpath: web}}
      - {type: tmpfs, target: /tmp, tmpfs: {size: 1048576}}
    secrets:
      - password
      - {source: licence, target: /etc/licence, uid: "1000", gid: "1001", mode: 0440}
    configs: [site]
    networks:
      front: {aliases: [www], ipv4_address: 10.9.0.9}
      back:
    ports:
      - 8443:443
      - "5000-5001:6000-6001/udp"
      - "9000"
      - {target: 80, published: 8080, mode: host}
    extra_hosts: ["db:192.0.2.9", "v6=[2001:db8::1]", "gateway:host-gateway"]
    dns: 192.0.2.53
    dns_search: [example.com]
    cap_add: [net_admin, CAP_CHOWN]
    cap_drop: [CHOWN, MKNOD]
    sysctls: [net.core.somaxconn=99]
    ulimits: {nproc: 512, nofile: {soft: 1024, hard: 2048}}
    oom_score_adj: 100
    labels: [tier=front, flag]
    container_name: w
    build: .
    tmpfs: /run
    depends_on: [migrate]
    deploy:
      replicas: 2
      labels: {team: shop}
      update_config: {delay: 10s, order: start-first, failure_action: rollback, monitor: 20s, max_failure_ratio: 0.1}
      rollback_config: {parallelism: 0}
      restart_policy: {condition: on-failure, delay: 1s, max_attempts: 3, window: 2m}
      placement: {constraints: [*nowhere], preferences: [{spread: node.labels.zone}], max_replicas_per_node: 1}
      resources:
        limits: {cpus: "0.1", memory: 50M, pids: 100}
        reservations: {cpus: "0.05", memory: 20M, generic_resources: [{discrete_resource_spec: {kind: gpu, value: 1}}]}
  migrate:
    image: localhost:1/web
    restart: on-failure:2
    healthcheck: {disable: true}
    secrets: [vault]
    deploy: {mode: replicated-job, replicas: 2, endpoint_mode: dnsrr, placement: {constraints: [*nowhere]}}
  agent:
    image: localhost:1/agent
    restart: "no"
    networks: [host]
    deploy: {mode: global, placement: {constraints: [*nowhere]}}

networks:
  front: {name: public, attachable: true, ipam: {config: [{subnet: 10.9.0.0/24}]}, labels: {zone: dmz}}
  back: {internal: true, driver: overlay, driver_opts: {encrypted: "false", com.docker.network.driver.mtu: 1400}}
  host: {external: true}
  unused: {driver: bridge}

volumes:
  data: {labels: {backup: daily}}
  shared: {external: true}
  nfs: {name: files, driver: local, driver_opts: {type: nfs, device: ":/files"}}

secrets:
  password: {file: password.txt, labels: [owner=shop]}
  licence: {external: true, name: licence-2026}
  vault: {external: true}

configs:
  site: {file: ./site.conf, template_driver: golang}
