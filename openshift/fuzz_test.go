package openshift

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"

	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
)

// FuzzCertificateRequest alters a sound request. As its signature then fails, nothing else may pass.
func FuzzCertificateRequest(f *testing.F) {
	sound, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: nodeUserPrefix + "node", Organization: []string{nodesGroup}}, DNSNames: []string{"node"},
	}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	require.NoError(f, err)
	check := func(der []byte) (signed []byte, passes bool) {
		request, ok := parseRequest(&certificatesv1.CertificateSigningRequest{Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
			SignerName: certificatesv1.KubeletServingSignerName, Username: nodeUserPrefix + "node", Groups: []string{nodesGroup, loggedInGroup},
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
		}})
		if !ok || request.flaw([]string{"node"}) != "" {
			return nil, false
		}
		return request.content.RawTBSCertificateRequest, true
	}
	want, passes := check(sound)
	require.True(f, passes)

	f.Add(sound)
	f.Fuzz(func(t *testing.T, der []byte) {
		if signed, passes := check(der); passes {
			require.Equal(t, want, signed)
		}
	})
}
