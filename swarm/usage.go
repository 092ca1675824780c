package swarm

import (
	"context"
	"slices"
	"strings"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// usage is every service, and every task that is meant to run.
type usage struct {
	services []dockerapi.Service
	tasks    []engine.Task
}

func readUsage(ctx context.Context, c *Client) (u usage, err error) {
	if u.services, err = listServices(ctx, c); err == nil {
		u.tasks, err = listTasks(ctx, c, "desired-state", string(engine.TaskStateRunning))
	}
	return u, err
}

// usersOf names the services that use something: by their spec, by a task that an update has not reached,
// or by the spec that an unfinished update could roll back to. Docker itself checks only the service's spec.
func (u usage) usersOf(uses func(engine.ServiceSpec) bool) []string {
	var users []string
	for _, service := range u.services {
		status := ptr.Value(service.UpdateStatus)
		revertible := (status.State == engine.UpdateStateUpdating || isPaused(status)) && service.PreviousSpec != nil && uses(*service.PreviousSpec)
		byTask := slices.ContainsFunc(u.tasks, func(t engine.Task) bool {
			return t.ServiceID == service.ID && t.DesiredState == engine.TaskStateRunning && uses(engine.ServiceSpec{TaskTemplate: t.Spec})
		})
		if uses(service.Spec) {
			users = append(users, "service "+service.Spec.Name)
		} else if revertible || byTask {
			users = append(users, "service "+service.Spec.Name+" (until its update completes)")
		}
	}
	return slices.Sorted(slices.Values(users))
}

func errInUse(users []string) error {
	return errs.Refused("%w by %s; change or remove those first", dockerapi.ErrInUse, strings.Join(users, ", "))
}
