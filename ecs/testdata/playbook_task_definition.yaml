state: present
family: bastion
launch_type: FARGATE
network_mode: awsvpc
cpu: "256"
memory: "0.5GB"
execution_role_arn: arn:aws:iam::123456789012:role/ecsTaskExecutionRole
containers:
  - name: sshd
    essential: yes
    image: example/sshd:1
    portMappings:
      - containerPort: "22"
        hostPort: "22"
    mountPoints:
      - containerPath: /home
        sourceVolume: home
volumes:
  - name: home
    efsVolumeConfiguration:
      fileSystemId: fs-0123abcd
      transitEncryption: DISABLED
