- hosts: localhost
  gather_facts: false
  tasks:
    - community.aws.ecs_taskdefinition:
        endpoint_url: "{{ endpoint }}"
        state: present
        family: web
        # Without this default of the server's, the module registers a revision on every run.
        containers: [{name: web, image: image-100, memory: 512, versionConsistency: enabled}]
