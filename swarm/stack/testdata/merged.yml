name: shop_web
image: app:1
args: [serve]
env:
  A: file
  B: prod file
  C: prod file
  D: prod
logging:
  driver: local
mounts:
  - type: volume
    source: shop_data
    target: /data
    volumeLabels:
      a: b
      com.docker.stack.namespace: shop
  - type: bind
    source: /b
    target: /a
    readOnly: true
configs:
  - name: shop_page
    target: /new
networks:
  - name: shop_back
    aliases: [new, web]
  - name: shop_default
    aliases: [web]
ports:
  - target: 8080
    published: 80
    protocol: tcp
    mode: ingress
  - target: 81
    published: 81
    protocol: tcp
    mode: ingress
  - target: 443
    published: 443
    protocol: tcp
    mode: ingress
dns:
  servers: ["192.0.2.1", "192.0.2.2"]
replicas: 0
placement:
  constraints: [node.role == manager, node.labels.a == b]
limits:
  cpus: 0.5
  memory: 8388608
ulimits:
  - name: nofile
    soft: 3
    hard: 3
containerLabels:
  a: base
  b: prod
