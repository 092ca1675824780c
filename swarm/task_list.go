package swarm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// Task is one attempt to run a container of a service, as `docker service ps` shows it.
type Task struct {
	_ [0]func()

	// ID identifies the task.
	ID string `json:"id"`
	// Service is the service's name. It is empty for the last tasks of a service that has been removed.
	Service string `json:"service,omitempty"`
	// Slot is the replica's number. It counts from 1, or in a job from 0, and is 0 in a global service.
	Slot int `json:"slot,omitempty"`
	// NodeID and Node, the host name, are empty until the task has been given a node.
	NodeID string `json:"nodeID,omitempty"`
	Node   string `json:"node,omitempty"`
	// Image is the image of the spec that the task was created from.
	Image string `json:"image,omitempty"`

	// State is, for example, "pending", "running", "complete", "failed", "rejected" or "shutdown".
	// DesiredState is the state that the manager is moving the task to.
	State        string `json:"state"`
	DesiredState string `json:"desiredState"`
	// ExitCode is nil unless the task's container has run and ended.
	ExitCode *int `json:"exitCode,omitempty"`
	// Error says why the task failed, or why it has no node. It quotes no secret of the spec.
	Error string `json:"error,omitempty"`

	// CreatedAt is when the task was created, and UpdatedAt when it reached its State.
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// TaskFilter selects tasks. The zero value selects the tasks of every service.
type TaskFilter struct {
	_ [0]func()

	// Service is a service's name.
	Service string
	// Node is a full ID, or an exact host name, which selects every node of that name.
	Node string
	// Label is "key" or "key=value". It selects the tasks whose service had the label when they were created,
	// even if the service has since been removed.
	Label string
}

// ListTasks returns tasks by service and slot, newest first. It includes the ended tasks that the swarm still
// remembers. It returns [ensure.ErrNotFound] if the filter names a service or a node that does not exist.
func ListTasks(ctx context.Context, c *Client, only TaskFilter) ([]Task, error) {
	return list(ctx, c, "swarm tasks", unlessEmpty(only.Label), func(ctx context.Context) ([]Task, error) {
		services, err := listServices(ctx, c, unlessEmpty(only.Service)...)
		if err != nil {
			return nil, err
		}
		nodes, err := listNodes(ctx, c)
		if err != nil {
			return nil, err
		}
		tasks, err := only.read(ctx, c, services, nodes)
		return describeTasks(tasks, services, nodes), err
	})
}

func unlessEmpty(text string) []string { return filter([]string{text}, isSet) }

func (f TaskFilter) read(ctx context.Context, c *Client, services []dockerapi.Service, nodes []dockerapi.Node) ([]engine.Task, error) {
	key, value, serviceID := "runtime", string(engine.RuntimeContainer), ""
	if f.Node != "" {
		if nodes = findNodes(nodes, f.Node); len(nodes) == 0 {
			return nil, errs.NotFound(kindNode, f.Node, "no node has this ID or host name")
		} else if len(nodes) == 1 {
			key, value = "node", nodes[0].ID
		}
	}
	if f.Service != "" {
		i := slices.IndexFunc(services, func(s dockerapi.Service) bool { return s.Spec.Name == f.Service })
		if i < 0 {
			return nil, errNoService(f.Service)
		}
		key, value, serviceID = "service", services[i].ID, services[i].ID
	}
	if f.Label != "" {
		key, value = "label", f.Label
	}
	tasks, err := listTasks(ctx, c, key, value)
	return filter(tasks, func(t engine.Task) bool {
		return (serviceID == "" || t.ServiceID == serviceID) &&
			(f.Node == "" || slices.ContainsFunc(nodes, func(n dockerapi.Node) bool { return n.ID == t.NodeID }))
	}), err
}

func describeTasks(tasks []engine.Task, services []dockerapi.Service, nodes []dockerapi.Node) []Task {
	names := map[string]string{}
	for _, service := range services {
		names[service.ID] = service.Spec.Name
	}
	for _, node := range nodes {
		names[node.ID] = node.Description.Hostname
	}
	described := mapSlice(tasks, func(t engine.Task) Task {
		return Task{
			ID: t.ID, Service: names[t.ServiceID], Slot: t.Slot, NodeID: t.NodeID, Node: names[t.NodeID], Image: ptr.Value(t.Spec.ContainerSpec).Image,
			State: string(t.Status.State), DesiredState: string(t.DesiredState), ExitCode: exitCodeOf(t), Error: errorOf(t),
			CreatedAt: t.CreatedAt, UpdatedAt: t.Status.Timestamp,
		}
	})
	slices.SortFunc(described, func(a, b Task) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Slot, b.Slot), b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return described
}

// exitCodeOf allows for Docker reporting the code 0 for a container that was created and never ran.
func exitCodeOf(t engine.Task) *int {
	switch container := ptr.Value(t.Status.ContainerStatus); {
	case t.Status.State == engine.TaskStateComplete:
		return new(0)
	case hasEnded(t) && container.ContainerID != "" && container.ExitCode > 0:
		return &container.ExitCode
	default:
		return nil
	}
}

// errorOf returns a task's error without the secrets of its spec.
func errorOf(t engine.Task) string {
	if t.Status.Err == "" {
		return ""
	}
	return dockerapi.Redact(errors.New(t.Status.Err), secretsOf(engine.ServiceSpec{TaskTemplate: t.Spec})).Error()
}
