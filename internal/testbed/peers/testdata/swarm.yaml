- hosts: localhost
  gather_facts: false
  tasks:
    - community.docker.docker_swarm:
        docker_host: "{{ host }}"
        task_history_retention_limit: 7
        labels: {env: test}
