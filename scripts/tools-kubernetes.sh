# Installs the Kubernetes servers that tests start. Sourced by tools.sh.

# kubernetes installs a control plane. Its package has the kubelet too.
kubernetes() {
  conda_tool kubernetes-server=1.34.3
  conda_tool etcd=3.4.16
}

# kubelets installs what a kubelet needs to run pods.
kubelets() {
  debian_packages containerd runc iproute2
  conda_tool cni-plugins=1.3.0
  PATH=$PATH:$tools/cni-plugins-1.3.0/lib/cni
}
