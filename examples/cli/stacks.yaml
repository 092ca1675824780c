# A stack takes the place of: docker stack deploy --prune --with-registry-auth -c compose.yaml shop
resources:
  - swarmStack:
      name: shop
      files: [compose.yaml]
      prune: true
      withRegistryAuth: true
