package kubelet

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/internal/testbed/app"
	"github.com/ensure/ensure/internal/testbed/hosts"
)

//go:embed boot.sh
var bootScript string

// Node is a host with a kubelet and containerd, which holds [app.Image].
type Node struct {
	*hosts.Host

	// Name is its host name, and so its name in the cluster.
	Name string

	tb      testing.TB
	cluster *Cluster
	dir     string
	process *exec.Cmd
	cgroups []string
}

// StartNode boots a host that lasts until the test ends. Its kubelet then asks for its first certificate.
func (c *Cluster) StartNode(tb testing.TB, name string) *Node {
	tb.Helper()
	n := &Node{Host: c.network.NewHost(tb), Name: name, tb: tb, cluster: c, dir: tb.TempDir()}
	tb.Cleanup(func() {
		n.PowerOff()
		if tb.Failed() {
			tb.Logf("the end of the log of %s:\n%s", name, n.logTail())
		}
	})
	n.install()
	n.boot()
	return n
}

// PowerOff ends every process of the host at once.
func (n *Node) PowerOff() {
	if n.process != nil {
		_ = n.process.Process.Kill()
		_ = n.process.Wait()
		n.process = nil
	}
	assert.NoError(n.tb, removeCgroups(n.cgroups))
	n.cgroups = nil
}

// Reboot cuts the power, and boots the host with the disk that it had and a new boot ID.
func (n *Node) Reboot() {
	n.tb.Helper()
	n.PowerOff()
	n.boot()
}

// Reinstall is Reboot with a blank disk, so the kubelet has lost its certificates.
func (n *Node) Reinstall() {
	n.tb.Helper()
	n.PowerOff()
	require.NoError(n.tb, os.RemoveAll(n.disk()))
	n.install()
	n.boot()
}

// AddStaticPod gives the kubelet the YAML of a pod to run by itself.
func (n *Node) AddStaticPod(name, manifest string) {
	n.tb.Helper()
	require.NoError(n.tb, os.WriteFile(filepath.Join(n.disk(), "manifests", name+".yaml"), []byte(manifest), 0o600))
}

// disk is the directory that the host sees as /var/lib.
func (n *Node) disk() string { return filepath.Join(n.dir, "disk") }

func (n *Node) install() {
	n.tb.Helper()
	image, err := imageArchive()
	require.NoError(n.tb, err)
	require.NoError(n.tb, os.MkdirAll(filepath.Join(n.disk(), "manifests"), 0o700))
	require.NoError(n.tb, os.WriteFile(filepath.Join(n.disk(), "image.tar"), image, 0o600))
	require.NoError(n.tb, os.WriteFile(filepath.Join(n.disk(), "ca.crt"), n.cluster.SignerCA, 0o600))
	require.NoError(n.tb, n.cluster.WriteKubeconfig(filepath.Join(n.disk(), "bootstrap.kubeconfig"), n.cluster.bootstrapToken))
}

// boot returns once containerd has the image, and the kubelet is about to start.
func (n *Node) boot() {
	n.tb.Helper()
	for _, program := range []string{"kubelet", "containerd", "runc", "ptp"} {
		_, err := exec.LookPath(program)
		require.NoError(n.tb, err, "scripts/integration installs it")
	}
	var err error
	n.cgroups, err = makeCgroups()
	require.NoError(n.tb, err)
	log, err := os.OpenFile(filepath.Join(n.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(n.tb, err)
	defer func() { _ = log.Close() }()
	booted := filepath.Join(n.disk(), "booted")
	require.NoError(n.tb, os.RemoveAll(booted))

	// The cgroup namespace is made last, so that the node's own cgroups are its roots.
	cmd := n.Shell(`for cgroup; do echo 0 >"$cgroup/cgroup.procs"; done; exec unshare --cgroup sh -ec "$BOOT"`, n.cgroups...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = n.disk(), log, log
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "BOOT=" + bootScript, "NAME=" + n.Name, "ADDR=" + n.Addr, "IMAGE=" + app.Image}
	// As the first process of its namespace, the script takes all that it started with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Pdeathsig:  syscall.SIGKILL,
	}
	require.NoError(n.tb, cmd.Start())
	n.process = cmd
	require.Eventually(n.tb, func() bool {
		_, err := os.Stat(booted)
		return err == nil
	}, 2*time.Minute, 20*time.Millisecond, "%s did not boot", n.Name)
}

func (n *Node) logTail() []byte {
	const tail = 6000
	log, _ := os.ReadFile(filepath.Join(n.dir, "log"))
	return log[max(0, len(log)-tail):]
}
