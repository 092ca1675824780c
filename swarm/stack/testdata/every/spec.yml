name: shop
services:
  - name: shop_agent
    exact: true
    image: localhost:1/agent
    networks:
      - name: host
    mode: global
    placement:
      constraints: [node.labels.nowhere == true]
    labels:
      com.docker.stack.image: localhost:1/agent
      com.docker.stack.namespace: shop
    containerLabels:
      com.docker.stack.namespace: shop
  - name: shop_migrate
    exact: true
    image: localhost:1/web
    healthCheck:
      test: [NONE]
    secrets:
      - name: vault
        target: vault
    networks:
      - name: shop_default
        aliases: [migrate]
    endpointMode: dnsrr
    mode: replicated-job
    maxConcurrent: 2
    totalCompletions: 2
    placement:
      constraints: [node.labels.nowhere == true]
    restart:
      condition: on-failure
      maxAttempts: 2
    labels:
      com.docker.stack.image: localhost:1/web
      com.docker.stack.namespace: shop
    containerLabels:
      com.docker.stack.namespace: shop
  - name: shop_web
    exact: true
    image: localhost:1/web:2
    command: [/bin/sh, -c]
    args: [echo $HOME; serve, a b, ">", log, "&&", c]
    env:
      COUNT: "3"
      EMPTY: ""
      INDENTED: "x "
      OVERRIDDEN: service
      PASSED: "on"
      QUOTED: "\"a b\""
      RAW: "${TAG}"
      VERSION: "1.1"
    unsetEnv: [UNSET]
    user: "1000:1000"
    workingDir: /srv
    hostname: "web{{.Task.Slot}}"
    stopSignal: SIGQUIT
    init: true
    tty: true
    openStdin: true
    readOnly: true
    stopGracePeriod: 1m30s
    healthCheck:
      test: [CMD-SHELL, "curl localhost || exit 1"]
      interval: 30s
      timeout: 2s
      startPeriod: 1m
      startInterval: 1s
      retries: 4
    logging:
      options:
        max-file: "3"
        max-size: "1m"
    mounts:
      - type: volume
        source: shop_data
        target: /data/
        volumeLabels:
          backup: daily
          com.docker.stack.namespace: shop
      - type: bind
        source: /DIR/site
        target: /site
        readOnly: true
      - type: bind
        source: /home/deploy/keys
        target: /keys
        propagation: rslave
      - type: volume
        target: /cache
      - type: volume
        source: shared
        target: /shared
        noCopy: true
      - type: volume
        source: files
        target: /nfs
        readOnly: true
        subpath: web
        driver: local
        driverOptions:
          device: ":/files"
          type: nfs
        volumeLabels:
          com.docker.stack.namespace: shop
      - type: tmpfs
        target: /tmp
        tmpfsSize: 1048576
    secrets:
      - name: licence-2026
        target: /etc/licence
        uid: "1000"
        gid: "1001"
        mode: 0440
      - name: shop_password
        target: password
    configs:
      - name: shop_site
        target: site
    networks:
      - name: public
        aliases: [www, web]
      - name: shop_back
        aliases: [web]
    ports:
      - target: 9000
        protocol: tcp
        mode: ingress
      - target: 6000
        published: 5000
        protocol: udp
        mode: ingress
      - target: 6001
        published: 5001
        protocol: udp
        mode: ingress
      - target: 80
        published: 8080
        mode: host
      - target: 443
        published: 8443
        protocol: tcp
        mode: ingress
    hosts: ["192.0.2.9 db", "2001:db8::1 v6", host-gateway gateway]
    dns:
      servers: ["192.0.2.53"]
      search: [example.com]
    replicas: 2
    placement:
      constraints: [node.labels.nowhere == true]
      spread: [node.labels.zone]
      maxPerNode: 1
    limits:
      cpus: 0.1
      memory: 52428800
      pids: 100
    reservations:
      cpus: 0.05
      memory: 20971520
      generic:
        gpu: 1
    restart:
      condition: on-failure
      delay: 1s
      maxAttempts: 3
      window: 2m
    update:
      delay: 10s
      order: start-first
      monitor: 20s
      maxFailureRatio: 0.1
      failureAction: rollback
    rollback:
      parallelism: 0
    security:
      capAdd: [CAP_CHOWN, CAP_NET_ADMIN]
      capDrop: [CAP_MKNOD]
    sysctls:
      net.core.somaxconn: "99"
    ulimits:
      - name: nofile
        soft: 1024
        hard: 2048
      - name: nproc
        soft: 512
        hard: 512
    labels:
      com.docker.stack.image: localhost:1/web:2
      com.docker.stack.namespace: shop
      team: shop
    containerLabels:
      com.docker.stack.namespace: shop
      flag: ""
      tier: front
dependsOn:
  shop_web: [shop_migrate]
networks:
  - name: shop_back
    attachable: false
    internal: true
    encrypted: true
    options:
      com.docker.network.driver.mtu: "1400"
    labels:
      com.docker.stack.namespace: shop
  - name: shop_default
    attachable: false
    internal: false
    encrypted: false
    labels:
      com.docker.stack.namespace: shop
  - name: public
    subnets:
      - cidr: "10.9.0.0/24"
    attachable: true
    internal: false
    encrypted: false
    labels:
      com.docker.stack.namespace: shop
      zone: dmz
secrets:
  - name: shop_password
    labels:
      com.docker.stack.namespace: shop
      owner: shop
    replaceLabels: true
configs:
  - name: shop_site
    data: |
      listen 80;
    templateDriver: golang
    labels:
      com.docker.stack.namespace: shop
    replaceLabels: true
warnings:
  - "services.web.env_file: web.env:2: the value of QUOTED includes the quotes around it"
  - "services.web.env_file: web.env:4: the value of INDENTED includes the spaces at its start or end"
  - "services.agent.restart: stack.yml:78: is ignored, so the tasks are restarted; set deploy.restart_policy.condition to none"
  - "services.web.volumes[1]: stack.yml:29: the option z has no effect in a Swarm stack, and is ignored"
  - "services.web.environment.UNSET: stack.yml:14: the variable UNSET is not set, so the containers do not have it, even if the image sets it"
  - "services.web.environment.VERSION: stack.yml:12: YAML does not read the value as text, so it is sent in another spelling, as 1.10 becomes 1.1; put it in quotes"
  - "networks.back.driver_opts.encrypted: stack.yml:84: turns encryption on whatever its value; delete the key for a network that is not encrypted"
  - "services.web.networks.front.ipv4_address: stack.yml:40: has no effect in a Swarm stack, and is ignored"
  - "services.web.oom_score_adj: stack.yml:54: has no effect in a Swarm stack, and is ignored"
  - "services.web.container_name: stack.yml:56: has no effect in a Swarm stack, and is ignored"
  - "services.web.build: stack.yml:57: has no effect in a Swarm stack, and is ignored"
  - "services.web.tmpfs: stack.yml:58: has no effect in a Swarm stack, and is ignored"
