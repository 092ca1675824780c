# The first process of a node, in new namespaces. Its working directory is the node's disk.
# NAME, ADDR and IMAGE come in the environment.

mount --make-rprivate /
mount -t proc proc /proc
echo "$NAME" >/proc/sys/kernel/hostname
plugins=$(dirname "$(command -v ptp)")

# The machine's mounts would show the kubelet other cgroups, and hold others' namespaces open.
umount --lazy /sys
if mountpoint --quiet /run/netns; then umount --lazy /run/netns; fi
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
while IFS=: read -r _ controllers _; do
  case $controllers in
    '') continue ;;
    name=*) options=none,$controllers ;;
    *) options=$controllers ;;
  esac
  mkdir "/sys/fs/cgroup/${controllers#name=}"
  mount -t cgroup -o "$options" cgroup "/sys/fs/cgroup/${controllers#name=}"
done </proc/self/cgroup

mount --bind "$PWD" /var/lib
cd /var/lib
for private in /run /dev/shm /var/log; do mount -t tmpfs tmpfs $private; done
mount --bind /dev/null /dev/kmsg

# The rest is the machine's, so nothing may write it. Without "bind", a remount would reach the machine too.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
for shared in / /sys /proc/sys; do mount -o remount,bind,ro $shared; done

# setting PATH VALUE shows the kubelet a value that it insists on, in a plain file.
setting() {
  file=$(mktemp -p /run)
  echo "$2" >"$file"
  mount --bind "$file" "/proc/sys/$1"
}
setting vm/overcommit_memory 1
setting vm/panic_on_oom 0
setting kernel/panic 10
setting kernel/panic_on_oops 1
setting kernel/keys/root_maxkeys 1000000
setting kernel/keys/root_maxbytes 25000000
setting kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
mount --make-rshared /

mkdir /run/cni
cat >/run/cni/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "203.0.113.0/24", "dataDir": "/run/addresses"}}]}
END

# Without restrict_oom_score_adj no sandbox starts where root lacks CAP_SYS_RESOURCE.
# The native snapshotter works on any file system.
cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.zfs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$IMAGE"
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni.bin_dir = "$plugins"
cni.conf_dir = "/run/cni"
END

cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: ca.crt}, anonymous: {enabled: true}}
authorization: {mode: AlwaysAllow}
rotateCertificates: true
serverTLSBootstrap: true
staticPodPath: manifests
nodeStatusUpdateFrequency: 2s
nodeStatusReportFrequency: 5m
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
protectKernelDefaults: true
makeIPTablesUtilChains: false
failSwapOn: false
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volumeplugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
END

containerd --config containerd.toml &
until ctr --namespace k8s.io images import --snapshotter native image.tar; do sleep 0.2; done
touch booted

while :; do
  kubelet --config kubelet.yaml --bootstrap-kubeconfig bootstrap.kubeconfig --kubeconfig kubeconfig --node-ip "$ADDR" || sleep 1
done
