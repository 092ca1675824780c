package kube

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/reply"
)

// Client holds the connections to one API server. It is safe for concurrent use.
type Client struct {
	rest      *rest.RESTClient
	transport *http.Transport // nil if the caller's config has its own
	baseURL   string
}

// NewClient returns a client for the caller's REST config or, if that is nil, for a context of a kubeconfig.
// It does not connect. Every error is an *ensure.InvalidError.
func NewClient(kubeconfig, context string, callers *rest.Config) (*Client, error) {
	config, err := loadConfig(kubeconfig, context, callers)
	if err != nil {
		return nil, err
	}
	c, field := new(Client), "kubeconfig"
	if callers != nil {
		field = "rest"
	}
	if err := c.configure(config); err != nil {
		return nil, errs.Invalid(field, "%w", err)
	}
	return c, nil
}

// Close closes the idle connections, unless the transport is the caller's.
func (c *Client) Close() {
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}

func (c *Client) configure(config *rest.Config) error {
	// The typed clients would link, and register, every group of the API.
	scheme := runtime.NewScheme()
	err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), certificatesv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme))
	if err != nil {
		return err
	}
	config.ContentConfig = rest.ContentConfig{
		ContentType:          runtime.ContentTypeJSON,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	config.WarningHandlerWithContext = rest.NoWarnings{} // a Session collects the warnings for the report
	config.UserAgent = cmp.Or(config.UserAgent, "ensure")
	config.QPS = cmp.Or(config.QPS, -1)

	roundTripper, err := c.newTransport(config)
	if err != nil {
		return err
	}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	c.baseURL = base.Scheme + "://" + strings.ToLower(base.Host) + strings.TrimRight(base.Path, "/")
	c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, &http.Client{Transport: wholeUnlessWatch{roundTripper}, Timeout: config.Timeout})
	return err
}

// wholeUnlessWatch limits the time for each response, except for the response to a watch, which has no end.
type wholeUnlessWatch struct{ next http.RoundTripper }

func (t wholeUnlessWatch) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Has("watch") {
		return t.next.RoundTrip(request)
	}
	return reply.Whole(t.next.RoundTrip).RoundTrip(request)
}

// newTransport makes a transport for this client alone. The transports of client-go are shared across the
// process, and some have a goroutine that nothing can stop.
func (c *Client) newTransport(config *rest.Config) (http.RoundTripper, error) {
	if config.Transport != nil {
		return rest.HTTPWrappersForConfig(config, config.Transport)
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	const connectLimit, idleLimit, idleConns = 30 * time.Second, 90 * time.Second, 32
	c.transport = &http.Transport{
		Proxy:               config.Proxy,
		DialContext:         config.Dial,
		TLSClientConfig:     tlsConfig,
		DisableCompression:  config.DisableCompression,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: connectLimit},
		MaxIdleConnsPerHost: idleConns,
		IdleConnTimeout:     idleLimit,
		TLSHandshakeTimeout: connectLimit,
	}
	if config.Proxy == nil {
		c.transport.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	if config.Dial == nil {
		c.transport.DialContext = (&net.Dialer{Timeout: connectLimit}).DialContext
	}
	return rest.HTTPWrappersForConfig(config, c.transport)
}
