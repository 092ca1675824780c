package dockerapi

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sort"
	"strings"

	"github.com/docker/docker/api/types/registry"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
)

// Service is a service as it was read.
type Service struct {
	engine.Service
	stored stored
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (s *Service) UnmarshalJSON(text []byte) error { return decodeStored(text, &s.Service, &s.stored) }

// Services lists at least the services whose names begin with any of the prefixes, or all if there are none.
// The list may be shared, so the caller must not modify it.
func (c *Client) Services(ctx context.Context, prefixes ...string) ([]Service, error) {
	s := snapshotOf(ctx)
	if s == nil {
		return c.listServices(ctx, filterQuery("name", prefixes...))
	}
	all, err := s.readObjects(ctx, c)
	if len(prefixes) != 1 {
		return slices.Clip(all.services), err
	}
	from := sort.Search(len(all.services), func(i int) bool { return all.services[i].Spec.Name >= prefixes[0] })
	rest := all.services[from:]
	return slices.Clip(rest[:sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].Spec.Name, prefixes[0]) })]), err
}

// ServicesWithCounts lists at least the services that have the labels. It counts their tasks, except in a snapshot.
func (c *Client) ServicesWithCounts(ctx context.Context, labels ...string) ([]Service, error) {
	if snapshotOf(ctx) != nil {
		return c.Services(ctx)
	}
	query := url.Values{"status": {"true"}}
	maps.Copy(query, filterQuery("label", labels...))
	return c.listServices(ctx, query)
}

func (c *Client) listServices(ctx context.Context, query url.Values) ([]Service, error) {
	return readList(ctx, c, request{path: "/services", query: query}, func(s Service) string { return s.ID })
}

// ServiceWrite is a service's new spec, with the rest of the request.
type ServiceWrite struct {
	// Spec is the whole spec. An update writes only the members in which it differs from Before.
	Spec, Before engine.ServiceSpec
	// Login is an encoded login to the image's registry. Without it, a service keeps the login that it has.
	Login string
	// Secrets are hidden in an error.
	Secrets []string
}

// CreateService creates a service.
func (c *Client) CreateService(ctx context.Context, w ServiceWrite) converge.Outcome {
	_, outcome := c.create(ctx, request{path: "/services/create", body: w.Spec, login: w.Login}, w.Secrets...)
	return outcome
}

// UpdateService patches live's spec.
func (c *Client) UpdateService(ctx context.Context, live Service, w ServiceWrite) converge.Outcome {
	return update(ctx, c, request{path: "/services/" + live.ID + "/update", login: w.Login}, live.stored, w.Before, w.Spec, w.Secrets...)
}

// RemoveService deletes a service.
func (c *Client) RemoveService(ctx context.Context, id string) converge.Outcome {
	return c.write(ctx, request{method: http.MethodDelete, path: "/services/" + id})
}

// Tasks lists the tasks that one filter selects.
func (c *Client) Tasks(ctx context.Context, key, value string) ([]engine.Task, error) {
	if s := snapshotOf(ctx); s != nil && key == "service" {
		byService, err := s.readTasks(ctx, c)
		return slices.Clone(byService[value]), err
	}
	return c.listTasks(ctx, filterQuery(key, value))
}

func (c *Client) listTasks(ctx context.Context, query url.Values) ([]engine.Task, error) {
	return readList(ctx, c, request{path: "/tasks", query: query}, func(t engine.Task) string { return t.ID })
}

// Digest has the daemon ask an image's registry for its digest.
func (c *Client) Digest(ctx context.Context, image, login string) (string, error) {
	found, err := read(ctx, c, request{path: "/distribution/" + image + "/json", login: login},
		func(found registry.DistributionInspect) bool { return found.Descriptor.Digest != "" })
	return found.Descriptor.Digest.String(), err
}
