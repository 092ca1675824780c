# Installs the Kubernetes servers that tests start. Sourced by tools.sh.

kubernetes() {
  conda_tool kubernetes-server=1.34.3
  conda_tool etcd=3.4.16
}

kubelets() {
  conda_tool kubernetes-node=1.34.3
}
