package kubeapi

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// WriteKubeconfig writes a file for reaching the cluster with a bearer token.
func (c *Cluster) WriteKubeconfig(path, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path)
}

func (c *Cluster) writeCredentials(addr string) error {
	serverCert, serverKey, err := cert.GenerateSelfSignedCertKey(addr, nil, nil)
	if err != nil {
		return err
	}
	caCert, caKey, err := newCA()
	if err != nil {
		return err
	}
	c.Config.CAData, c.SignerCA = serverCert, caCert
	for name, content := range map[string][]byte{
		"server.crt": serverCert, "server.key": serverKey, "ca.crt": caCert, "ca.key": caKey,
		"tokens.csv": []byte(c.Config.BearerToken + ",admin,1,system:masters\n" + c.UserToken + "," + User + ",2\n"),
	} {
		if err := os.WriteFile(filepath.Join(c.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return c.WriteKubeconfig(c.Kubeconfig, c.Config.BearerToken)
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
