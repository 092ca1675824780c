// Package swarm manages Docker Swarm clusters, their nodes, and their services, secrets, configs and
// networks, under the contract of package [github.com/ensure/ensure].
//
// A [Client] talks to one daemon. [EnsureJoined], [EnsureLeft] and [EnsureUnlocked] act on that
// daemon itself. The other functions act on its swarm, so the daemon must be a manager, or for
// [EnsureCluster] about to become the first manager. If the daemon is in the wrong state, a call returns
// [ensure.ErrRefused], and the error says what to do.
//
// [EnsureMaintained] takes every node through a drain and your work, a few at a time. Give its client all the
// managers in [ClientConfig.Hosts].
//
// Docker replaces a whole spec on every update. These functions therefore send back the JSON that
// the daemon stores, including any fields that they do not know, and change only what the report lists.
//
// Package [github.com/ensure/ensure/swarm/stack] deploys Compose files,
// [github.com/ensure/ensure/swarm/dockerenv] reads the docker command's contexts and logins, and
// [github.com/ensure/ensure/swarm/swarmtest] has in-memory daemons for tests.
package swarm
