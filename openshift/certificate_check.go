package openshift

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure/openshift/internal/kube"
)

const (
	nodeUserPrefix = "system:node:"
	nodesGroup     = "system:nodes"
	loggedInGroup  = "system:authenticated"

	bootstrapNamespace = "openshift-machine-config-operator"
	bootstrapUser      = "system:serviceaccount:" + bootstrapNamespace + ":node-bootstrapper"
)

// certificateRequest is a request for a certificate in a node's name.
type certificateRequest struct {
	*certificatesv1.CertificateSigningRequest
	content *x509.CertificateRequest
	node    string
	raw     json.RawMessage // as the server sent it
}

// decodeRequest accepts any request. The node is empty if the request names no node.
func decodeRequest(raw json.RawMessage) (certificateRequest, error) {
	csr, err := kube.Decode[certificatesv1.CertificateSigningRequest](raw)
	request, namesNode := parseRequest(csr)
	if request.raw = raw; !namesNode {
		request = certificateRequest{CertificateSigningRequest: csr}
	}
	return request, err
}

// parseRequest returns false for a request that names no node.
func parseRequest(csr *certificatesv1.CertificateSigningRequest) (certificateRequest, bool) {
	block, _ := pem.Decode(csr.Spec.Request)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return certificateRequest{}, false
	}
	content, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return certificateRequest{}, false
	}
	node, ok := strings.CutPrefix(content.Subject.CommonName, nodeUserPrefix)
	return certificateRequest{CertificateSigningRequest: csr, content: content, node: node}, ok
}

func (r certificateRequest) has(kind certificatesv1.RequestConditionType) bool {
	return slices.ContainsFunc(r.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool {
		return c.Type == kind && c.Status != corev1.ConditionFalse
	})
}

func (r certificateRequest) approved() bool {
	return r.has(certificatesv1.CertificateApproved) && !r.has(certificatesv1.CertificateFailed)
}

func (r certificateRequest) pending() bool {
	return !r.has(certificatesv1.CertificateApproved) && !r.has(certificatesv1.CertificateDenied) && !r.has(certificatesv1.CertificateFailed)
}

func (r certificateRequest) client() bool {
	return r.Spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName
}

func (r certificateRequest) serving() bool {
	return r.Spec.SignerName == certificatesv1.KubeletServingSignerName
}

// bootstrap reports whether the request is for a first certificate, so its sender is not known to be the node.
func (r certificateRequest) bootstrap() bool { return r.client() && !r.fromNode() }

func (r certificateRequest) key() string { return string(r.content.RawSubjectPublicKeyInfo) }

func (r certificateRequest) sameKey(other certificateRequest) bool { return r.key() == other.key() }

func (r certificateRequest) fromNode() bool {
	return r.Spec.Username == nodeUserPrefix+r.node && slices.Contains(r.Spec.Groups, nodesGroup) && slices.Contains(r.Spec.Groups, loggedInGroup)
}

func (r certificateRequest) fromBootstrapper() bool {
	return r.Spec.Username == bootstrapUser &&
		sameSet(r.Spec.Groups, []string{"system:serviceaccounts", "system:serviceaccounts:" + bootstrapNamespace, loggedInGroup})
}

// flaw says how the request differs from what the node's kubelet would send, or returns "".
// The API server and the signer would let several such requests through.
func (r certificateRequest) flaw(allowedHosts []string) string {
	purpose := certificatesv1.UsageClientAuth
	if r.serving() {
		purpose = certificatesv1.UsageServerAuth
	}
	usages := slices.DeleteFunc(slices.Clone(r.Spec.Usages), func(u certificatesv1.KeyUsage) bool { return u == certificatesv1.UsageKeyEncipherment })

	switch {
	case !r.client() && !r.serving():
		return fmt.Sprintf("its signer %q is not a kubelet's", r.Spec.SignerName)
	case !r.fromNode() && (r.serving() || !r.fromBootstrapper()):
		return fmt.Sprintf("its requester %q, in the groups %q, may not ask for it", r.Spec.Username, r.Spec.Groups)
	case r.content.CheckSignature() != nil:
		return "it is not signed by its own key"
	case !slices.Equal(r.content.Subject.Organization, []string{nodesGroup}):
		return fmt.Sprintf("its subject's organization is %q, not just %s", r.content.Subject.Organization, nodesGroup)
	case !sameSet(usages, []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, purpose}):
		return fmt.Sprintf("its usages are %q, not digital signature and %s", r.Spec.Usages, purpose)
	default:
		return r.flawInNames(allowedHosts)
	}
}

func (r certificateRequest) flawInNames(allowedHosts []string) string {
	hosts := slices.Clone(r.content.DNSNames)
	for _, ip := range r.content.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	switch {
	case len(r.content.EmailAddresses)+len(r.content.URIs) > 0:
		return "it has e-mail addresses or URIs among its names"
	case r.client() && len(hosts) > 0:
		return fmt.Sprintf("it has the names %q, and a client certificate has none", hosts)
	case r.serving() && len(hosts) == 0:
		return "it has no DNS name or IP address"
	}
	if hosts = slices.DeleteFunc(hosts, func(h string) bool { return slices.Contains(allowedHosts, canonicalHost(h)) }); len(hosts) > 0 {
		return fmt.Sprintf("its names %q are not in Addresses", hosts)
	}
	return ""
}

func sameSet[T ~string](a, b []T) bool {
	set := func(items []T) []T { return slices.Compact(slices.Sorted(slices.Values(items))) }
	return slices.Equal(set(a), set(b))
}
