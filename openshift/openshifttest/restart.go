package openshifttest

import (
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// rolesLoadIn is how long a server that has started takes to read its RBAC roles.
const rolesLoadIn = time.Second

// Restart simulates a restart of the API server, and returns at once. For the given downtime the server drops
// the connection of every request. For one second after that it answers 403 to every request, as a real server
// does until it has read its RBAC roles. The stored objects stay. Open watches end, and a watch or a paged list from
// before the latest change gets 410 Gone.
func (s *Server) Restart(downtime time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startsAt, s.store.history = time.Now().Add(downtime), nil
	s.endWatches("")
}

// restartFailure returns nil once the server is up.
func (s *Server) restartFailure(r request) *apierrors.StatusError {
	switch uptime := time.Since(s.startsAt); {
	case uptime < 0:
		return refusal(0, "")
	case uptime < rolesLoadIn:
		user, _ := r.user()
		return apierrors.NewForbidden(r.groupResource(), r.name, fmt.Errorf("User %q cannot %s", user, r.operation())) //nolint:staticcheck // the real wording
	default:
		return nil
	}
}
