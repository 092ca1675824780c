// Package kubeapi runs a real Kubernetes control plane for integration tests: etcd, kube-apiserver and
// controllers. Package kubelet gives it nodes.
package kubeapi

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/rest"

	"github.com/ensure/ensure/internal/testbed/hosts"
)

// loopback is an address that other servers do not use, so none takes a port between its choice and its use.
const loopback = "127.0.0.2"

// User is the name of a user who has no rights until RBAC grants some.
const User = "user"

// Cluster is a running control plane.
type Cluster struct {
	// Config is for a user who may do anything.
	Config *rest.Config
	// Kubeconfig is the path of a file that says the same.
	Kubeconfig string
	// UserToken is the bearer token of User.
	UserToken string
	// SignerCA is the certificate, in PEM, of the authority that signs kubelets' certificates.
	SignerCA []byte

	dir           string
	host          *hosts.Host // nil on loopback
	apiServerLine string
	apiServer     *exec.Cmd
	processes     []*exec.Cmd
}

// Start runs a control plane on loopback until Stop, or the end of this process. It has only the controllers for
// nodes, disruption budgets and certificates, so tests can make up pods and their owners.
func Start() (*Cluster, error) { return StartOn(nil) }

// StartOn runs a control plane that kubelets on the host's network can join. It also has a scheduler, and the
// controllers of workloads.
func StartOn(host *hosts.Host) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "kubeapi")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, host: host, Kubeconfig: filepath.Join(dir, "kubeconfig"), UserToken: rand.Text()}
	if err := c.start(); err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting Kubernetes, which scripts/integration installs: %w", err)
	}
	return c, nil
}

// Stop ends the programs, and deletes their data.
func (c *Cluster) Stop() {
	for _, process := range c.processes {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	_ = os.RemoveAll(c.dir)
}

// RestartAPIServer ends the API server with a signal, starts it again, and waits until it is ready.
func (c *Cluster) RestartAPIServer(signal syscall.Signal) error {
	if err := c.apiServer.Process.Signal(signal); err != nil {
		return err
	}
	_ = c.apiServer.Wait() // it reports the signal
	return c.startAPIServer()
}

func (c *Cluster) start() error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	addr, etcd := loopback, "http://"+net.JoinHostPort(loopback, ports[0])
	c.Config = &rest.Config{BearerToken: rand.Text()}
	flags, controllers := "--authorization-mode RBAC", "nodelifecycle,disruption,csrsigning"
	if c.host != nil {
		addr, c.Config.Dial = c.host.Addr, c.host.Dial
		controllers += ",deployment,replicaset,daemonset,garbagecollector"
		flags = `--authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction --client-ca-file ca.crt
			--kubelet-certificate-authority ca.crt --kubelet-preferred-address-types InternalIP`
	}
	c.Config.Host = "https://" + net.JoinHostPort(addr, ports[2])
	// With Retry-After, as on OpenShift, a graceful stop does not wait a minute for the controllers' watches.
	c.apiServerLine = "kube-apiserver " + flags + " --etcd-servers " + etcd + " --secure-port " + ports[2] + " --bind-address " + addr + " --advertise-address " + addr + `
		--endpoint-reconciler-type none --shutdown-send-retry-after
		--tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv
		--service-account-issuer https://localhost --service-account-key-file ca.key --service-account-signing-key-file ca.key
		--service-cluster-ip-range 198.51.100.0/24 --disable-admission-plugins ServiceAccount`

	err = errors.Join(
		c.writeCredentials(addr),
		c.run("etcd --data-dir etcd --listen-client-urls "+etcd+" --advertise-client-urls "+etcd+" --listen-peer-urls http://"+net.JoinHostPort(loopback, ports[1])))
	if err != nil {
		return err
	}
	if err := c.startAPIServer(); err != nil {
		return err
	}
	if c.host != nil {
		if err := c.run("kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0"); err != nil {
			return err
		}
	}
	// A node that reports only when a test says so, or that a loaded machine holds up, must not be given up.
	return c.run("kube-controller-manager --controllers " + controllers + ` --kubeconfig kubeconfig --leader-elect=false --secure-port 0
		--cluster-signing-cert-file ca.crt --cluster-signing-key-file ca.key
		--kube-api-qps 500 --kube-api-burst 500 --node-monitor-grace-period 1h --node-startup-grace-period 1h`)
}

func (c *Cluster) startAPIServer() error {
	if err := c.run(c.apiServerLine); err != nil {
		return err
	}
	c.apiServer = c.processes[len(c.processes)-1]
	return c.awaitReady()
}

func (c *Cluster) run(commandLine string) error {
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	words := strings.Fields(commandLine)
	if words[0], err = exec.LookPath(words[0]); err != nil {
		return err
	}
	cmd := exec.Command(words[0], words[1:]...) //nolint:gosec // the lines above
	if c.host != nil {
		cmd = c.host.Shell(`exec "$@"`, words...)
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = c.dir, log, log, []string{"HOME=" + c.dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.processes = append(c.processes, cmd)
	return nil
}

func (c *Cluster) awaitReady() error {
	client, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if response, err := client.Get(c.Config.Host + "/readyz"); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return nil
		}
	}
	const tail = 3000
	log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
	return fmt.Errorf("the API server did not become ready:\n%s", log[max(0, len(log)-tail):])
}

func freePorts(count int) (ports []string, _ error) {
	for range count {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }() // held until all are chosen
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
