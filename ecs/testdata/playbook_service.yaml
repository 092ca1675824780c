state: present
name: bastion
cluster: tools
task_definition: bastion
desired_count: 1
launch_type: FARGATE
platform_version: 1.4.0
network_configuration:
  assign_public_ip: yes
  subnets:
    - subnet-a
  security_groups:
    - sg-a
    - sg-b
