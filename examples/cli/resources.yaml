# Each item is a spec of the library, with its fields as keys. List a resource after what it needs:
# the resources of one platform are applied in this order, and the platforms in parallel.
resources:
  - ecsCluster:
      name: prod
      capacityProviders: [FARGATE]
  - ecsDeployment:
      taskDefinition:
        family: web
        networkMode: awsvpc
        requiresCompatibilities: [FARGATE]
        cpu: 256
        memory: 512
        containerDefinitions:
          - {name: web, image: "httpd:2.4", portMappings: [{containerPort: 80}]}
      service:
        cluster: prod
        name: web
        launchType: FARGATE
        networkConfiguration: {subnets: [subnet-0123456789abcdef0]}
      timeout: 15m
      rollBack: true

  - swarmNetwork:
      name: backend
  - swarmSecret:
      name: token
      data: example-token # a real file with secrets needs the care that they do
      versioned: true
  - swarmService:
      name: api
      image: httpd:2.4
      replicas: 2
      networks: [{name: backend}]
      secrets: [{name: token, mode: 0440}]
      update: {order: start-first, monitor: 1s, failureAction: rollback}

  - openshiftNode:
      name: worker-1
      cpu: 4
      memory: 16Gi
      labels: {topology.kubernetes.io/zone: a}
