package openshift

import (
	"k8s.io/client-go/rest"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// ClientConfig says how to reach a cluster. The zero value finds the cluster as oc and kubectl do: by
// KUBECONFIG, then ~/.kube/config, then the service account of the pod that the program runs in.
type ClientConfig struct {
	_ [0]func()

	// Kubeconfig is the path of the kubeconfig file to use.
	Kubeconfig string
	// Context is the kubeconfig context to use. Empty means the file's current context.
	Context string

	// REST is used instead of a kubeconfig, and is not modified. Requests are rate-limited only if REST
	// sets QPS or RateLimiter.
	REST *rest.Config
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	_ [0]func()

	server *kube.Client
}

// NewClient returns a client, without connecting. If the kubeconfig is missing, empty or wrong, the error
// matches [ensure.ErrInvalid].
func NewClient(config ClientConfig) (*Client, error) {
	server, err := kube.NewClient(config.Kubeconfig, config.Context, config.REST)
	if err != nil {
		return nil, errs.About("openshift client", err)
	}
	return &Client{server: server}, nil
}

// Close closes the client's idle connections. Call Close after the calls that use the client have returned.
func (c *Client) Close() error {
	if c != nil && c.server != nil {
		c.server.Close()
	}
	return nil
}
