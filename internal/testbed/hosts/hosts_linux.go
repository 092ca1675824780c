// Package hosts gives the real servers of a test network namespaces of their own. They reach each
// other over a bridge in a further namespace, so the machine's own network is never touched.
package hosts

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Network joins hosts to one another, and to nothing else.
type Network struct {
	bridge namespace
	hosts  int
}

// NewNetwork makes a network that lasts until the test ends.
func NewNetwork(tb testing.TB) *Network {
	tb.Helper()
	require.Zero(tb, os.Geteuid(), "network namespaces need root")
	n := &Network{bridge: newNamespace(tb)}
	n.bridge.Run(tb, "ip link add bridge0 type bridge; ip link set bridge0 up")
	return n
}

// Host is a network namespace on a Network.
type Host struct {
	namespace

	// Addr is the host's address on the interface eth0.
	Addr string

	bridge namespace
	port   string // on the bridge
}

// NewHost adds a host that lasts until the test ends.
func (n *Network) NewHost(tb testing.TB) *Host {
	tb.Helper()
	n.hosts++
	h := &Host{namespace: newNamespace(tb), Addr: fmt.Sprintf("192.0.2.%d", n.hosts), bridge: n.bridge, port: fmt.Sprintf("port%d", n.hosts)}
	n.bridge.Run(tb, fmt.Sprintf("ip link add %[1]s type veth peer name eth0 netns %[2]d; ip link set %[1]s master bridge0 up", h.port, h.namespace))
	h.Run(tb, "ip link set lo up; ip link set eth0 addrgenmode none; ip addr add "+h.Addr+"/24 dev eth0; ip link set eth0 up")
	return h
}

// Disconnect drops all packets to and from the host.
func (h *Host) Disconnect(tb testing.TB) { h.bridge.Run(tb, "ip link set "+h.port+" nomaster") }

// Reconnect undoes Disconnect.
func (h *Host) Reconnect(tb testing.TB) { h.bridge.Run(tb, "ip link set "+h.port+" master bridge0") }

// namespace is the ID of a process that holds a network namespace open.
type namespace int

func newNamespace(tb testing.TB) namespace {
	tb.Helper()
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	require.NoError(tb, holder.Start())
	tb.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	return namespace(holder.Process.Pid)
}

// Shell returns a command that runs script in the namespace, with args as its "$@".
func (ns namespace) Shell(script string, args ...string) *exec.Cmd {
	enter := []string{"--net=/proc/" + strconv.Itoa(int(ns)) + "/ns/net", "sh", "-ec", script, "sh"}
	return exec.Command("nsenter", append(enter, args...)...) //nolint:gosec // the tests' own scripts
}

// Run runs script in the namespace, and fails the test if the script fails.
func (ns namespace) Run(tb testing.TB, script string) {
	tb.Helper()
	output, err := ns.Shell(script).CombinedOutput()
	require.NoError(tb, err, "%s\n%s", script, output)
}
