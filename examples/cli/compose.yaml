services:
  web:
    image: httpd:${HTTPD_TAG:-2.4}
    configs: [{source: page, target: /usr/local/apache2/htdocs/index.html}]
    depends_on: [cache]
    deploy: {replicas: 2}
  cache:
    image: redis:7
configs:
  page:
    content: <h1>Hello</h1>
