services:
  web:
    image: ${IMAGE}
    deploy:
      replicas: ${REPLICAS}
