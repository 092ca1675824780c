// Package kubeapi runs a real Kubernetes control plane on loopback, for integration tests: etcd,
// kube-apiserver, and the controllers for nodes, disruption budgets and certificates. It has no kubelet.
package kubeapi

import (
	"crypto/rand"
	"crypto/rsa"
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
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// host is a loopback address that other servers do not use, so none takes a port between its choice and its use.
const host = "127.0.0.2"

// Cluster is a running control plane.
type Cluster struct {
	// Config is for a user who may do anything.
	Config *rest.Config
	// Kubeconfig is the path of a file that says the same.
	Kubeconfig string

	dir       string
	processes []*exec.Cmd
}

// Start runs the programs on PATH until Stop, or the end of this process.
func Start() (*Cluster, error) {
	dir, err := os.MkdirTemp("", "kubeapi")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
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

func (c *Cluster) start() error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	etcd := "http://" + net.JoinHostPort(host, ports[0])
	c.Config = &rest.Config{Host: "https://" + net.JoinHostPort(host, ports[2]), BearerToken: rand.Text()}
	err = errors.Join(
		c.writeCredentials(),
		c.run("etcd --data-dir etcd --listen-client-urls "+etcd+" --advertise-client-urls "+etcd+" --listen-peer-urls http://"+net.JoinHostPort(host, ports[1])),
		c.run("kube-apiserver --etcd-servers "+etcd+" --secure-port "+ports[2]+" --bind-address "+host+" --advertise-address "+host+`
			--endpoint-reconciler-type none
			--tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv --authorization-mode RBAC
			--service-account-issuer https://localhost --service-account-key-file ca.key --service-account-signing-key-file ca.key
			--service-cluster-ip-range 198.51.100.0/24 --disable-admission-plugins ServiceAccount`))
	if err != nil {
		return err
	}
	if err := c.awaitReady(); err != nil {
		return err
	}
	// With no kubelet, a node reports only when a test says so, and must not be given up for that.
	return c.run(`kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0
		--controllers nodelifecycle,disruption,csrsigning --cluster-signing-cert-file ca.crt --cluster-signing-key-file ca.key
		--kube-api-qps 500 --kube-api-burst 500 --node-monitor-grace-period 1h --node-startup-grace-period 1h`)
}

func (c *Cluster) writeCredentials() error {
	serverCert, serverKey, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	if err != nil {
		return err
	}
	c.Config.CAData = serverCert
	caCert, caKey, err := newCA()
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"server.crt": serverCert, "server.key": serverKey, "ca.crt": caCert, "ca.key": caKey,
		"tokens.csv": []byte(c.Config.BearerToken + ",admin,1,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(c.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: c.Config.Host, CertificateAuthorityData: serverCert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {Token: c.Config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "admin"}},
		CurrentContext: "test",
	}, c.Kubeconfig)
}

func newCA() (certPEM, keyPEM []byte, err error) {
	const bits = 2048
	key, err := rsa.GenerateKey(rand.Reader, bits)
	if err != nil {
		return nil, nil, err
	}
	root, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "test"}, key)
	if err != nil {
		return nil, nil, err
	}
	certPEM, certErr := cert.EncodeCertificates(root)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	return certPEM, keyPEM, errors.Join(certErr, keyErr)
}

func (c *Cluster) run(commandLine string) error {
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	words := strings.Fields(commandLine)
	cmd := exec.Command(words[0], words[1:]...) //nolint:gosec // the lines above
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
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(host)})
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }() // held until all are chosen
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
