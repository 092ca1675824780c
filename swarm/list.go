package swarm

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/network"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// Service is the state of a service, as `docker service ls` shows it. [ExportService] returns its settings.
type Service struct {
	// ID and Name identify the service.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Image is the image as the service stores it, with any digest.
	Image string `json:"image,omitempty"`
	// Mode says how many tasks the service has, and whether they are meant to end.
	Mode Mode `json:"mode"`
	// Running counts the tasks that run, and Desired the tasks that should. Both are 0 below API 1.41.
	Running int `json:"running"`
	Desired int `json:"desired"`
	// UpdateState is that of the latest update that replaced tasks, such as "updating", "completed", "paused" or
	// "rollback_completed". It is empty if the latest update replaced none.
	UpdateState string `json:"updateState,omitempty"`
	// Ports are the published ports, including the ports that Docker has picked.
	Ports []Port `json:"ports,omitempty"`
	// Labels are the service's own.
	Labels map[string]string `json:"labels,omitempty"`
}

// Object is a secret, a config or a network, without its data or settings.
type Object struct {
	// ID and Name identify the object.
	ID   string `json:"id"`
	Name string `json:"name"`
	// CreatedAt is by the manager's clock.
	CreatedAt time.Time `json:"createdAt"`
	// Labels include the labels that this library has set.
	Labels map[string]string `json:"labels,omitempty"`
}

// ListNodes returns the swarm's nodes that have all the labels, oldest first. A label is "key" or "key=value".
func ListNodes(ctx context.Context, c *Client, labels ...string) ([]Node, error) {
	return list(ctx, c, "swarm nodes", labels, func(ctx context.Context) ([]Node, error) {
		nodes, err := listNodes(ctx, c)
		return filter(mapSlice(nodes, decodeNode), func(n Node) bool { return hasLabels(n.Labels, labels) }), err
	})
}

// ListServices returns the services that have all the labels, sorted by name. A label is "key" or "key=value".
func ListServices(ctx context.Context, c *Client, labels ...string) ([]Service, error) {
	services, err := list(ctx, c, "swarm services", labels, func(ctx context.Context) ([]Service, error) {
		stored, err := readPlanned(ctx, c, serviceName, func(c *Client) ([]dockerapi.Service, error) { return c.api.ServicesWithCounts(ctx, labels...) })
		return filter(mapSlice(stored, describeService), func(s Service) bool { return hasLabels(s.Labels, labels) }), err
	})
	slices.SortFunc(services, func(a, b Service) int { return cmp.Compare(a.Name, b.Name) })
	return services, err
}

func describeService(s dockerapi.Service) Service {
	counts := ptr.Value(s.ServiceStatus)
	return Service{
		ID: assigned(s.ID), Name: s.Spec.Name, Image: ptr.Value(s.Spec.TaskTemplate.ContainerSpec).Image, Mode: modeOf(s.Spec.Mode),
		Running: signed(counts.RunningTasks), Desired: signed(counts.DesiredTasks), UpdateState: string(ptr.Value(s.UpdateStatus).State),
		Ports: mapSlice(s.Endpoint.Ports, decodePort), Labels: maps.Clone(s.Spec.Labels),
	}
}

// ListSecrets returns the secrets that have all the labels, sorted by name. A label is "key" or "key=value".
func ListSecrets(ctx context.Context, c *Client, labels ...string) ([]Object, error) {
	return secretKind.listObjects(ctx, c, labels)
}

// ListConfigs returns the configs that have all the labels, sorted by name. A label is "key" or "key=value".
func ListConfigs(ctx context.Context, c *Client, labels ...string) ([]Object, error) {
	return configKind.listObjects(ctx, c, labels)
}

func (k blobKind) listObjects(ctx context.Context, c *Client, labels []string) ([]Object, error) {
	return list(ctx, c, k.resourceKind()+"s", labels, func(ctx context.Context) ([]Object, error) {
		blobs, err := k.labelled(ctx, c, labels...)
		return selectObjects(blobs, labels, func(b blob) Object { return Object{b.id, b.name, b.stored.CreatedAt, b.labels} }), err
	})
}

// ListNetworks returns the swarm's networks that have all the labels, sorted by name. A label is "key" or
// "key=value". It leaves out the daemon's local networks.
func ListNetworks(ctx context.Context, c *Client, labels ...string) ([]Object, error) {
	return list(ctx, c, "swarm networks", labels, func(ctx context.Context) ([]Object, error) {
		networks, err := listSwarmNetworks(ctx, c, "")
		networks = filter(networks, func(n network.Inspect) bool { return n.Scope == swarmScope })
		return selectObjects(networks, labels, func(n network.Inspect) Object { return Object{n.ID, n.Name, n.Created, n.Labels} }), err
	})
}

func selectObjects[T any](items []T, labels []string, describe func(T) Object) (objects []Object) {
	for _, item := range items {
		if object := describe(item); hasLabels(object.Labels, labels) {
			object.ID, object.Labels = assigned(object.ID), maps.Clone(object.Labels)
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Compare(a.Name, b.Name) })
	return objects
}

func hasLabels(has map[string]string, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(label string) bool {
		key, value, valued := strings.Cut(label, "=")
		actual, present := has[key]
		return !present || valued && actual != value
	})
}

func validateLabelFilters(problems *errs.Problems, field string, labels []string) {
	for _, label := range labels {
		if label == "" || strings.HasPrefix(label, "=") {
			problems.Add(field, `%q must be "key" or "key=value"`, label)
		}
	}
}

// list is the frame of the List functions: validation, retries, and the error of a daemon that is in no swarm.
func list[T any](ctx context.Context, c *Client, kind string, labels []string, read func(context.Context) ([]T, error)) (items []T, _ error) {
	var problems errs.Problems
	c.validate(&problems, "client")
	validateLabelFilters(&problems, "labels", labels)
	err := converge.Inspect(ctx, c.daemonCall(kind), problems.Err(), func(ctx context.Context) (err error) {
		if items, err = read(ctx); err != nil {
			items = nil
		}
		return c.asPrerequisite(err)
	})
	return items, err
}
