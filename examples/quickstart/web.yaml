family: web
networkMode: awsvpc
requiresCompatibilities: [FARGATE]
cpu: 0.25 vCPU
memory: 0.5GB
containerDefinitions:
  - name: web
    image: httpd:2.4
    portMappings:
      - containerPort: 80
    environment:
      - name: DB_PASSWORD
        value: example-password
