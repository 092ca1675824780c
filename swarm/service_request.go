package swarm

import (
	"context"
	"slices"

	"github.com/docker/docker/api/types/registry"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// findService returns nil if there is none. The daemon's own lookup would go on to match a prefix of any ID.
func findService(ctx context.Context, c *Client, name string) (*dockerapi.Service, error) {
	services, err := listServices(ctx, c, name)
	if i := slices.IndexFunc(services, func(s dockerapi.Service) bool { return s.Spec.Name == name }); i >= 0 {
		return &services[i], nil
	}
	return nil, err
}

func errNoService(name string) error {
	return errs.NotFound(kindService, name, "there is no such service; create it with EnsureService")
}

// header is empty if there is no login.
func (a RegistryAuth) header() string {
	if !isSet(a) {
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
	if !isSet(a) {
		return nil
	}
	return []ensure.Change{secretChange("registryAuth", action)}
}

func secretsOf(stored engine.ServiceSpec) []string {
	return diff.Secrets(serviceRules, decodeService(stored, nil))
}

// withheldOf returns the values that the changes of a service write do not show.
func withheldOf(write dockerapi.ServiceWrite) any {
	hidden := func(stored engine.ServiceSpec) []any {
		spec := decodeService(stored, nil)
		return []any{spec.Env, spec.Logging.Options, mapSlice(spec.Mounts, func(m Mount) map[string]string { return m.DriverOptions })}
	}
	return []any{hidden(write.Before), hidden(write.Spec), write.Login}
}

// serviceWrite returns the write that takes a service from one spec to the other.
func serviceWrite(before, after engine.ServiceSpec, auth RegistryAuth) dockerapi.ServiceWrite {
	return dockerapi.ServiceWrite{Before: before, Spec: after, Login: auth.header(), Secrets: slices.Concat(secretsOf(after), auth.secrets())}
}
