package swarm

import (
	"context"
	"net/http"
	"slices"

	"github.com/docker/docker/api/types/registry"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// listServices returns the services whose names begin with any of the prefixes, or all if there are none.
func listServices(ctx context.Context, c *Client, prefixes ...string) ([]dockerapi.Service, error) {
	services, err := c.api.Services(ctx, prefixes...)
	return services, c.explain(ctx, err)
}

// findService returns nil if there is none. The daemon's own lookup would go on to match a prefix of any ID.
func findService(ctx context.Context, c *Client, name string) (*dockerapi.Service, error) {
	services, err := listServices(ctx, c, name)
	if i := slices.IndexFunc(services, func(s dockerapi.Service) bool { return s.Spec.Name == name }); i >= 0 {
		return &services[i], nil
	}
	return nil, err
}

func errNoService() error {
	return fault.New(ensure.ErrNotFound, "there is no such service; create it with EnsureService")
}

func listTasks(ctx context.Context, c *Client, key, value string) ([]engine.Task, error) {
	tasks, err := c.api.Tasks(ctx, key, value)
	if dockerapi.Status(err) == http.StatusNotFound && dockerapi.Says(err, "service "+value+" not found") {
		return nil, retry.Because(retry.Conflict, err) // another writer has removed it since it was read
	}
	return tasks, c.explain(ctx, err)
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

// serviceWrite returns the write that takes a service from one spec to the other.
func serviceWrite(before, after engine.ServiceSpec, auth RegistryAuth) dockerapi.ServiceWrite {
	return dockerapi.ServiceWrite{Before: before, Spec: after, Login: auth.header(), Secrets: slices.Concat(secretsOf(after), auth.secrets())}
}
