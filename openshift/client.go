package openshift

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/reply"
)

// ClientConfig says how to reach a cluster. The zero value finds it as oc and kubectl do: by KUBECONFIG,
// then ~/.kube/config, then the pod's own service account.
type ClientConfig struct {
	_ [0]func()

	// Kubeconfig is the path of the file to use.
	Kubeconfig string
	// Context is the context to use. Empty means the file's current one.
	Context string

	// REST is used instead of a kubeconfig, and is not modified. Requests are rate-limited only if it
	// sets QPS or RateLimiter.
	REST *rest.Config
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	_ [0]func()

	rest      *rest.RESTClient
	transport *http.Transport // nil if it is the caller's
}

// NewClient returns a client, without connecting. A kubeconfig that is missing, empty or wrong is
// [ensure.ErrInvalid].
func NewClient(config ClientConfig) (*Client, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, fault.In("openshift client", fault.New(ensure.ErrInvalid, "%w", err))
	}
	return c, nil
}

// Close closes the client's idle connections. Call it once its calls have returned.
func (c *Client) Close() error {
	if c != nil && c.transport != nil {
		c.transport.CloseIdleConnections()
	}
	return nil
}

func newClient(given ClientConfig) (*Client, error) {
	config, err := given.load()
	if err != nil {
		return nil, err
	}
	// The typed clients would link, and register, every group of the API.
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), certificatesv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config.ContentConfig = rest.ContentConfig{
		ContentType:          runtime.ContentTypeJSON,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	config.WarningHandlerWithContext = rest.NoWarnings{} // they go in reports
	config.UserAgent = cmp.Or(config.UserAgent, "ensure")
	config.QPS = cmp.Or(config.QPS, -1)

	c := new(Client)
	roundTripper, err := c.connect(config)
	if err != nil {
		return nil, err
	}
	c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, &http.Client{Transport: reply.Whole(roundTripper.RoundTrip), Timeout: config.Timeout})
	return c, err
}

// connect makes a transport of our own, since client-go shares its ones across the process, and
// gives some a goroutine that nothing can stop.
func (c *Client) connect(config *rest.Config) (http.RoundTripper, error) {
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

func (given ClientConfig) load() (*rest.Config, error) {
	switch {
	case given.REST == nil:
		return loadKubeconfig(given.Kubeconfig, given.Context)
	case given.Kubeconfig != "" || given.Context != "":
		return nil, errors.New("give either REST, or Kubeconfig and Context")
	case given.REST.Host == "":
		return nil, errors.New("REST has no Host")
	default:
		return rest.CopyConfig(given.REST), nil
	}
}

func loadKubeconfig(path, context string) (*rest.Config, error) {
	// The default rules would also move old files about, and warn on standard error.
	rules := clientcmd.ClientConfigLoadingRules{ExplicitPath: path, Precedence: clientcmd.NewDefaultClientConfigLoadingRules().Precedence}
	where := "kubeconfig " + strings.Join(rules.GetLoadingPrecedence(), ", ")
	merged, err := rules.Load()
	if err != nil {
		return nil, kubeconfigFailure(where, err)
	}
	if len(merged.Clusters) == 0 {
		// Where a file was asked for, the pod's own cluster may well be the wrong one.
		if path == "" && context == "" && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
			if config, err := rest.InClusterConfig(); err == nil {
				return config, nil
			}
		}
		return nil, fmt.Errorf("%s is missing or names no cluster; log in with oc, or give Kubeconfig", where)
	}
	if cmp.Or(context, merged.CurrentContext) == "" {
		return nil, fmt.Errorf("%s has no current context; give Context", where)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*merged, context, &clientcmd.ConfigOverrides{}, &rules).ClientConfig()
	if err != nil {
		return nil, kubeconfigFailure(where, err)
	}
	return config, nil
}

// quotedCredentials matches where client-go's errors quote a whole list of users, or a proxy's URL.
var quotedCredentials = regexp.MustCompile(`(?s)( in list|'proxy-url').*`)

func kubeconfigFailure(where string, err error) error {
	if text := quotedCredentials.ReplaceAllString(err.Error(), "$1"); text != err.Error() {
		return errors.New(where + ": " + text)
	}
	return fmt.Errorf("%s: %w", where, err)
}
