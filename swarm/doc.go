// Package swarm manages Docker Swarm clusters, their nodes, and their services, secrets, configs and
// networks, under the contract of package [github.com/ensure/ensure].
//
// A [Client] talks to one daemon. [EnsureJoined], [EnsureLeft] and [EnsureUnlocked] act on that
// daemon itself. The other functions act on its swarm, so it must be a manager, or for
// [EnsureCluster] about to become the first. A daemon in the wrong state gives
// [ensure.ErrRefused], with the way out.
//
// Docker replaces a whole spec on every update. These functions therefore send back the JSON that
// the daemon stores, with the fields that they do not know, altered only where the report says.
//
// Package [github.com/ensure/ensure/swarm/swarmtest] has in-memory daemons for tests.
package swarm
