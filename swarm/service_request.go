package swarm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"

	"github.com/containerd/errdefs/pkg/errhttp"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/registry"
	engine "github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/client"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/fault"
)

// byName matches names that begin with any of these.
func byName(names ...string) filters.Args {
	return filters.NewArgs(each(names, func(name string) filters.KeyValuePair { return filters.Arg("name", name) })...)
}

func listServices(ctx context.Context, c *Client, filter filters.Args) ([]engine.Service, error) {
	services, err := list(ctx, c, func(docker *client.Client, ctx context.Context) ([]engine.Service, error) {
		return docker.ServiceList(ctx, engine.ServiceListOptions{Filters: filter})
	})
	if slices.ContainsFunc(services, func(s engine.Service) bool { return s.ID == "" }) {
		return nil, readFailure(errEmptyReply)
	}
	return services, err
}

// findService returns nil if there is none. The daemon's own lookup would go on to match a prefix of any ID.
func findService(ctx context.Context, c *Client, name string) (*engine.Service, error) {
	services, err := listServices(ctx, c, byName(name))
	if i := slices.IndexFunc(services, func(s engine.Service) bool { return s.Spec.Name == name }); i >= 0 {
		return &services[i], nil
	}
	return nil, err
}

func errNoService() error {
	return fault.New(ensure.ErrNotFound, "there is no such service; create it with EnsureService")
}

func listTasks(ctx context.Context, c *Client, key, value string) ([]engine.Task, error) {
	return list(ctx, c, func(docker *client.Client, ctx context.Context) ([]engine.Task, error) {
		return docker.TaskList(ctx, engine.TaskListOptions{Filters: filters.NewArgs(filters.Arg(key, value))})
	})
}

// header is empty if there is no login.
func (a RegistryAuth) header() string {
	if !given(a) {
		return ""
	}
	encoded, _ := registry.EncodeAuthConfig(registry.AuthConfig{ // strings always encode
		Username: a.Username, Password: a.Password.Reveal(), IdentityToken: a.IdentityToken.Reveal(),
	})
	return encoded
}

func (a RegistryAuth) secrets() []string {
	return []string{a.Password.Reveal(), a.IdentityToken.Reveal(), a.header()}
}

func (a RegistryAuth) changes(action ensure.Action) []ensure.Change {
	if !given(a) {
		return nil
	}
	return []ensure.Change{secretChange("registryAuth", action)}
}

func secretsOf(stored engine.ServiceSpec) []string {
	return diff.Secrets(serviceRules, decodeService(stored, nil))
}

// writeService creates a service, or updates the one that was read if that is not nil.
func (c *Client) writeService(ctx context.Context, live *engine.Service, spec engine.ServiceSpec, auth RegistryAuth) error {
	route, query := "services/create", url.Values{}
	if live != nil {
		route, query = "services/"+url.PathEscape(live.ID)+"/update", url.Values{"version": {live.Version.String()}}
	}
	return c.write(ctx, func(docker *client.Client) error { return c.post(ctx, docker, route, query, spec, auth.header()) },
		slices.Concat(secretsOf(spec), auth.secrets())...)
}

// post sends a spec as it is. Docker's client would respell its image, which restarts every task.
func (c *Client) post(ctx context.Context, docker *client.Client, route string, query url.Values, spec engine.ServiceSpec, auth string) error {
	body, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	host, err := client.ParseHostURL(c.host)
	if err != nil {
		return err
	}
	target := url.URL{Scheme: c.scheme(), Host: host.Host, Path: path.Join("/", host.Path, "v"+docker.ClientVersion(), route), RawQuery: query.Encode()}
	if host.Scheme == "unix" || host.Scheme == "npipe" {
		target.Host = client.DummyHost
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if auth != "" {
		request.Header.Set(registry.AuthHeader, auth)
	}
	response, err := docker.HTTPClient().Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()

	const maxReply = 1 << 20
	var reply struct{ Message string }
	err = json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&reply)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fault.Reword(errhttp.ToNative(response.StatusCode), "Error response from daemon: "+cmp.Or(reply.Message, response.Status))
	}
	return err
}
