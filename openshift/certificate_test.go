package openshift_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
)

const (
	requestsPath = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	bootstrapper = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
)

// request is a certificate request that has yet to be made.
type request struct {
	x509.CertificateRequest
	name, signer, user string
	groups             []string
	usages             []certificatesv1.KeyUsage
	key                *ecdsa.PrivateKey
}

func bootstrapRequest(node, name string) request {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return request{
		CertificateRequest: x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}},
		name:               name, signer: certificatesv1.KubeAPIServerClientKubeletSignerName, key: key,
		user: bootstrapper, groups: []string{"system:serviceaccounts", "system:serviceaccounts:openshift-machine-config-operator", "system:authenticated"},
		usages: []certificatesv1.KeyUsage{"digital signature", "client auth"},
	}
}

func (r request) object() *certificatesv1.CertificateSigningRequest {
	der := must(x509.CreateCertificateRequest(rand.Reader, &r.CertificateRequest, r.key))
	return &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: r.name},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
			SignerName: r.signer, Usages: r.usages, Username: r.user, Groups: r.groups,
		},
	}
}

func (c *cluster) bootstrapRequest(name string) request {
	return bootstrapRequest(c.name, c.namespace()+"-"+name)
}

func (c *cluster) servingRequest(name string) request {
	r := c.bootstrapRequest(name)
	r.signer, r.usages[1] = certificatesv1.KubeletServingSignerName, "server auth"
	r.user, r.groups = "system:node:"+c.name, []string{"system:nodes"}
	r.DNSNames, r.IPAddresses = []string{c.name, "Alias.example.com"}, []net.IP{net.ParseIP("192.0.2.1"), net.ParseIP("2001:db8::1")}
	return r
}

func (c *cluster) certificates() openshift.CertificateSpec {
	return openshift.CertificateSpec{Node: strings.ToUpper(c.name), Addresses: []string{"alias.example.com.", "192.0.2.1", "2001:DB8:0::1"}}
}

// ask files a request as its user, and returns its name.
func (c *cluster) ask(r request) string {
	header := []string{"Impersonate-User", r.user}
	for _, group := range r.groups {
		header = append(header, "Impersonate-Group", group)
	}
	c.do(http.MethodPost, requestsPath, r.object(), header...)
	return r.name
}

func (c *cluster) request(name string) certificatesv1.CertificateSigningRequest {
	return get[certificatesv1.CertificateSigningRequest](c, requestsPath+"/"+name)
}

func (c *cluster) pending(name string) bool { return len(c.request(name).Status.Conditions) == 0 }

func TestCertificatesOfAJoiningNode(t *testing.T) {
	everywhere(t, func(c *cluster) {
		stranger := c.ask(bootstrapRequest(c.namespace(), c.namespace()+"-short"))
		refused(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.ErrNotFound, `"`+c.namespace()+`"`)

		first := c.bootstrapRequest("a")
		retried := first
		retried.name, retried.usages = first.name+"-again", append(retried.usages, "key encipherment")
		names := []string{c.ask(first), c.ask(retried)}
		result := twice(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.Updated)
		assert.Equal(c, "clientRequests["+names[0]+"] clientRequests["+names[1]+"]", paths(result.Report))

		c.report(corev1.ConditionTrue, "1")
		renewal := c.bootstrapRequest("renewal")
		renewal.user, renewal.groups = "system:node:"+c.name, []string{"system:nodes"}
		names = append(names, c.ask(c.servingRequest("b")), c.ask(renewal))
		assert.Len(c, twice(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.Updated).Changes, 2)

		for _, name := range names {
			assert.False(c, c.pending(name))
			c.do(http.MethodDelete, requestsPath+"/"+name, "")
		}
		purged := c.certificates()
		purged.WaitForServing = true
		once(c, openshift.EnsureCertificatesApproved, purged, ensure.Unchanged)
		assert.True(c, c.pending(stranger))
	})
}

func TestRequestUnderTheHostsShortNameIsListedFirst(t *testing.T) {
	onFake(t, func(c *cluster) {
		for i := range 30 {
			c.ask(bootstrapRequest("a"+strconv.Itoa(i), "a"+strconv.Itoa(i)))
		}
		c.ask(bootstrapRequest(c.namespace(), "short"))
		refused(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.ErrNotFound, `some for ["`+c.namespace()+`" "a0"`, "and 6 more")
	})
}

func TestFlawedRequestsAreNeverApproved(t *testing.T) {
	everywhere(t, func(c *cluster) {
		var names, reasons []string
		add := func(r request, reason string, spoil func(*request)) {
			r.name += strconv.Itoa(len(names))
			spoil(&r)
			names, reasons = append(names, c.ask(r)), append(reasons, r.name+": "+reason)
		}
		serving, client := c.servingRequest("x"), c.bootstrapRequest("x")
		type usages = []certificatesv1.KeyUsage
		add(serving, `its names ["other.example.com"]`, func(r *request) { r.DNSNames = []string{c.name, "other.example.com"} })
		add(serving, `its names ["*.example.com"]`, func(r *request) { r.DNSNames = []string{"*.example.com"} })
		add(serving, `its names ["192.0.2.66"]`, func(r *request) { r.IPAddresses = []net.IP{net.ParseIP("192.0.2.66")} })
		add(serving, "it has no DNS name", func(r *request) { r.DNSNames, r.IPAddresses = nil, nil })
		add(serving, "it has e-mail", func(r *request) { r.EmailAddresses = []string{"root@example.com"} })
		add(serving, "its requester", func(r *request) { r.user, r.groups = "system:node:other.example.com", []string{"others"} })
		add(serving, "its requester", func(r *request) { r.groups = []string{"others"} })
		add(serving, "its requester", func(r *request) { r.user, r.groups = client.user, client.groups })
		add(serving, "its usages", func(r *request) { r.usages = usages{"digital signature", "server auth", "client auth"} })
		add(serving, "its usages", func(r *request) { r.usages = usages{"server auth"} })
		add(serving, "its subject's", func(r *request) { r.Subject.Organization = []string{"system:nodes", "admins"} })
		add(client, "its requester", func(r *request) { r.user = "developer" })
		add(client, "its requester", func(r *request) { r.groups = append([]string{"extra"}, r.groups...) })
		add(client, "its usages", func(r *request) { r.usages = serving.usages })
		add(client, "it has the names", func(r *request) { r.DNSNames = []string{c.name} })
		add(client, "its signer", func(r *request) { r.signer = certificatesv1.KubeAPIServerClientSignerName })

		spec := c.certificates()
		spec.Rejoin = true
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, reasons...)

		// Nor do they stand in the way of the sound ones.
		c.ask(client)
		c.ask(c.servingRequest("sound"))
		result := twice(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated)
		assert.Len(c, result.Changes, 2)
		assert.Len(c, result.Warnings, len(names))
		for _, name := range names {
			assert.True(c, c.pending(name), name)
		}
	})
}

// The real server refuses to store one, but a check that is not made here would be made nowhere else.
func TestRequestNotSignedByItsKey(t *testing.T) {
	onFake(t, func(c *cluster) {
		forged := c.bootstrapRequest("forged").object()
		block, _ := pem.Decode(forged.Spec.Request)
		block.Bytes[len(block.Bytes)-1] ^= 1
		forged.Spec.Request = pem.EncodeToMemory(block)
		junk := c.bootstrapRequest("junk").object()
		junk.Spec.Request = []byte("junk")
		require.NoError(c, c.fake.Put(forged, junk))
		refused(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.ErrRefused, "not signed by its own key")
	})
}

func TestRivalKeysNeedATrustedRequest(t *testing.T) {
	everywhere(t, func(c *cluster) {
		ours, theirs := c.ask(c.bootstrapRequest("ours")), c.ask(c.bootstrapRequest("theirs"))
		spec := c.certificates()
		spec.Rejoin = true
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "with another key", "TrustedRequest")
		spec.Rejoin, spec.TrustedRequest = false, "mistyped"
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "not that of TrustedRequest")

		spec.TrustedRequest = ours
		assert.Equal(c, "clientRequests["+ours+"]", paths(twice(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated).Report))
		refused(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.ErrRefused, ours+" was approved")
		spec.TrustedRequest = theirs
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "set Rejoin")
		assert.True(c, c.pending(theirs))
	})
}

func TestJoinedNodeNeedsRejoin(t *testing.T) {
	withNode(t, func(c *cluster) {
		again := c.bootstrapRequest("again")
		c.ask(again)
		serving := c.ask(c.servingRequest("serving"))
		result, err := openshift.EnsureCertificatesApproved(c.Context(), c.client, c.certificates(), nil)
		require.ErrorIs(c, err, ensure.ErrRefused)
		require.ErrorContains(c, err, "set Rejoin")
		assert.Equal(c, "servingRequests["+serving+"]", paths(result.Report))

		spec := c.certificates()
		spec.TrustedRequest = again.name
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "set Rejoin")
		spec.TrustedRequest, spec.Rejoin = "mistyped", true
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "not that of TrustedRequest")
		spec.TrustedRequest = ""
		twice(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated)

		again.name += "-left-over"
		c.ask(again)
		assert.Contains(c, once(c, openshift.EnsureCertificatesApproved, c.certificates(), ensure.Unchanged).Warnings[0], "already has a certificate")
	})
}

func TestRequestSwappedAfterItsCheck(t *testing.T) {
	everywhere(t, func(c *cluster) {
		r := c.servingRequest("swapped")
		c.ask(r)
		c.before("PUT /approval", func() {
			c.do(http.MethodDelete, requestsPath+"/"+r.name, "")
			r.DNSNames = []string{"other.example.com"}
			c.ask(r)
		})
		_, err := openshift.EnsureCertificatesApproved(c.Context(), c.client, c.certificates(), nil)
		require.ErrorIs(c, err, ensure.ErrRefused)
		assert.True(c, c.pending(r.name))
	})
}

func TestWaitForServing(t *testing.T) {
	everywhere(t, func(c *cluster) {
		spec := c.certificates()
		spec.WaitForServing = true
		_, err := openshift.EnsureCertificatesApproved(c.within(2*time.Second), c.client, spec, nil)
		require.ErrorIs(c, err, context.DeadlineExceeded)

		askClient := sync.OnceFunc(func() { c.ask(c.bootstrapRequest("client")) })
		askServing := sync.OnceFunc(func() {
			c.report(corev1.ConditionTrue, "1")
			c.ask(c.servingRequest("serving"))
		})
		result, err := openshift.EnsureCertificatesApproved(c.Context(), c.client, spec, whenWaiting(func(status string) {
			if askClient(); strings.Contains(status, "has not asked for its serving certificate") {
				askServing()
			}
		}))
		require.NoError(c, err)
		assert.Len(c, result.Changes, 2)
		once(c, openshift.EnsureCertificatesApproved, spec, ensure.Unchanged)
	})
}

func TestOneCallAdmitsOneKey(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.ask(c.bootstrapRequest("ours"))
		var theirs string
		c.before("PUT /approval", func() { theirs = c.ask(c.bootstrapRequest("theirs")) })
		spec := c.certificates()
		spec.Rejoin, spec.WaitForServing = true, true
		result, err := openshift.EnsureCertificatesApproved(c.Context(), c.client, spec, nil)
		require.ErrorIs(c, err, ensure.ErrRefused)
		assert.Len(c, result.Changes, 1)
		assert.True(c, c.pending(theirs))
	})
}

func TestDeniedRequestIsNeitherCreditedNorRevived(t *testing.T) {
	everywhere(t, func(c *cluster) {
		r := c.bootstrapRequest("denied")
		c.ask(r)
		c.on("PUT /approval", func(w http.ResponseWriter, _ *http.Request) {
			c.do(http.MethodPatch, requestsPath+"/"+r.name+"/approval", `{"status": {"conditions": [{"type": "Denied", "status": "True"}]}}`)
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		again := r
		again.name += "-again"
		c.report(corev1.ConditionTrue, "1")
		spec := c.certificates()
		spec.Rejoin = true
		result, err := openshift.EnsureCertificatesApproved(c.Context(), c.client, spec, nil)
		require.NoError(c, err)
		assert.False(c, result.Changed())

		c.ask(again)
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "was denied")
	})
}

func TestServingCertificateFromBeforeAReinstallDoesNotCount(t *testing.T) {
	withNode(t, func(c *cluster) {
		spec := c.certificates()
		spec.Rejoin = true
		for _, r := range []request{c.servingRequest("old"), c.bootstrapRequest("reinstall")} {
			c.ask(r)
			once(c, openshift.EnsureCertificatesApproved, spec, ensure.Updated)
			time.Sleep(time.Second) // the resolution of their times
		}
		moved := c.servingRequest("new")
		moved.IPAddresses = []net.IP{net.ParseIP("192.0.2.77")}
		c.ask(moved)
		spec.WaitForServing = true
		refused(c, openshift.EnsureCertificatesApproved, spec, ensure.ErrRefused, "192.0.2.77")
	})
}
