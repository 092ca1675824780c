package swarm

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/docker/docker/api/types/network"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

// ExportService returns the spec of an existing service, or [ensure.ErrNotFound]. The spec is Exact, leaves out
// Docker's defaults, and plans as unchanged. It has the values of the environment, which may be secrets.
// It lacks the registry login, which cannot be read, and the settings that [ServiceSpec] has no field for.
// While [EnsureDrained] has raised the service's count, it also lacks Replicas.
func ExportService(ctx context.Context, c *Client, name string) (spec ServiceSpec, _ error) {
	var problems errs.Problems
	c.validate(&problems, "client")
	validateDNSLabel(&problems, name)
	err := converge.Inspect(ctx, c.call(kindService, name), problems.Err(), func(ctx context.Context) error {
		live, err := findService(ctx, c, name)
		switch {
		case err != nil:
			return c.asPrerequisite(err)
		case live == nil:
			return errNoService(name)
		case live.Spec.TaskTemplate.ContainerSpec == nil:
			return errs.Refused("the service has the runtime %s, and runs no containers", live.Spec.TaskTemplate.Runtime)
		}
		names, err := networkNames(ctx, c, decodeService(live.Spec, nil).Networks)
		if err != nil {
			return err
		}
		spec = decodeService(live.Spec, names).withoutDefaults()
		spec.Name, spec.Exact = name, true
		labels, _ := labelEdit{remove: []string{extraKey}}.apply(live.Spec.Labels)
		spec.Labels, spec.ContainerLabels = nilIfEmpty(labels), nilIfEmpty(live.Spec.TaskTemplate.ContainerSpec.Labels)
		if _, raised := extraOf(live.Spec); raised {
			spec.Replicas = nil
		}
		return nil
	})
	return spec, err
}

// networkNames returns the name of each network by its ID. The attachments have IDs in place of names.
func networkNames(ctx context.Context, c *Client, attached []Attachment) (names map[string]string, _ error) {
	// The second round confirms the list, and asks for the two networks that no list shows.
	for _, wanted := range [][]Attachment{nil, slices.Concat(attached, []Attachment{{Name: network.NetworkHost}, {Name: network.NetworkBridge}})} {
		if !slices.ContainsFunc(attached, func(a Attachment) bool { return names[a.Name] == "" }) {
			break
		}
		index, err := indexNetworks(ctx, c, wanted)
		if err != nil {
			return nil, err
		}
		names = index.names()
	}
	return names, nil
}

func nilIfEmpty(labels map[string]string) map[string]string {
	if len(labels) == 0 {
		return nil
	}
	return maps.Clone(labels)
}

// withoutDefaults takes a decoded service, and returns the shortest Exact spec with the same meaning.
func (s ServiceSpec) withoutDefaults() ServiceSpec {
	defaults := defaultsFor(s.Mode)
	defaults.Mode, defaults.Replicas, defaults.TotalCompletions = ModeReplicated, nil, s.MaxConcurrent
	if s.Mode.job() {
		defaults.Update = s.Update
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if s.Env[name] == noValue {
			s.UnsetEnv = append(s.UnsetEnv, name)
			delete(s.Env, name)
		}
	}
	shorten := func(f File) File { return without(f, File{Name: f.Name}.normal(), "Name") }
	s.Secrets, s.Configs = mapSlice(s.Secrets, shorten), mapSlice(s.Configs, shorten)
	s.Ports = mapSlice(s.Ports, func(p Port) Port { return without(p, Port{}.normal()) })
	s.Mounts = mapSlice(s.Mounts, func(m Mount) Mount { return without(m, Mount{Propagation: "rprivate"}) })
	return without(s, defaults)
}

// without returns a struct with each field unset that is empty or has its default, except the fields to keep.
func without[T any](value, defaults T, keep ...string) T {
	var unset func(v, defaults reflect.Value)
	unset = func(v, defaults reflect.Value) {
		for field, member := range v.Fields() {
			switch fallback := defaults.FieldByIndex(field.Index); {
			case !field.IsExported(), slices.Contains(keep, field.Name):
			case member.Kind() == reflect.Struct:
				unset(member, fallback)
			case reflect.DeepEqual(member.Interface(), fallback.Interface()), member.Kind() == reflect.Map && member.Len() == 0:
				member.SetZero()
			}
		}
	}
	unset(reflect.ValueOf(&value).Elem(), reflect.ValueOf(defaults))
	return value
}
