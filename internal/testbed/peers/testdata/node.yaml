apiVersion: v1
kind: Node
metadata:
  name: worker-1
  labels: {zone: a}
