services:
  web:
    image: httpd:${TAG:-2.4}
    container_name: web
    depends_on: [cache]
  cache:
    image: redis:7
