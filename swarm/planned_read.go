package swarm

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/network"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// This file holds every read of a swarm's objects. In a batch's dry run, each read lays what earlier calls
// have planned over the daemon's response. Otherwise nothing is planned, and it returns the response as it is.

// placeholderPrefix starts the ID, token or key that stands for a value that only Docker can assign.
const placeholderPrefix = "(planned) "

func newPlaceholder() string { return placeholderPrefix + rand.Text() }

func isPlaceholder(value string) bool { return strings.HasPrefix(value, placeholderPrefix) }

// assigned returns a value for a result or a report, where a placeholder must be empty.
func assigned(value string) string {
	if isPlaceholder(value) {
		return ""
	}
	return value
}

// swarmSource says where a swarm's objects are read from. The zero value is a swarm that is not known.
type swarmSource struct {
	key    string  // the server's name in package planned
	client *Client // of a real manager; nil if the swarm itself is only planned
}

// plannedDaemon is a daemon that would create, join or leave a swarm. It is stored under the daemon's server ID.
type plannedDaemon struct {
	local  localNode
	source swarmSource
}

// plannedSwarm is a swarm that would be created or updated.
type plannedSwarm struct {
	swarm     dockerapi.Swarm
	unlockKey string
}

// plannedRole and plannedDeparture concern both a node's daemon and the managers, which have different
// clients. So they are stored under anyServer, by node ID.
type (
	plannedRole struct {
		role   Role
		source swarmSource
	}
	plannedDeparture struct{}
)

const anyServer = ""

// plannedMove is the node that would run a task's replacement after a drain. It is stored by the task's ID.
type plannedMove struct{ nodeID string }

var errUnknownSwarm = errs.Refused("an earlier call would join the daemon to a swarm that a dry run cannot read; " +
	"set Manager in that JoinSpec, or use an existing manager's client")

func (c *Client) planKey() string { return string(c.api.ServerID()) }

func (c *Client) plannedDaemon(ctx context.Context) (*plannedDaemon, bool) {
	return planned.Get[plannedDaemon](ctx, c.planKey(), "")
}

func withPlannedRole(ctx context.Context, local localNode) localNode {
	if change, ok := planned.Get[plannedRole](ctx, anyServer, local.NodeID); ok && (local.state == worker || local.state == manager) {
		local.state = state(change.role)
	}
	return local
}

// source returns where to read the daemon's swarm, or the refusal of a daemon that would not be a manager.
// It sends a request only if a node's role would change, to find out whether that node is this daemon.
func (c *Client) source(ctx context.Context) (swarmSource, error) {
	source := swarmSource{c.planKey(), c}
	daemon, isPlanned := c.plannedDaemon(ctx)
	if !isPlanned && len(planned.All[plannedRole](ctx, anyServer)) == 0 {
		return source, nil
	}
	local, err := c.readLocal(ctx)
	change, roleChanges := planned.Get[plannedRole](ctx, anyServer, local.NodeID)
	switch {
	case err != nil:
		return source, err
	case !isPlanned && !roleChanges:
		return source, nil
	case local.state != manager:
		return source, local.refusal()
	case roleChanges:
		return change.source, nil
	case daemon.source.key == "":
		return source, errUnknownSwarm
	default:
		return daemon.source, nil
	}
}

// readPlanned reads a list of the swarm's objects, each of which is planned under the key that name returns.
func readPlanned[T any](ctx context.Context, c *Client, name func(T) string, read func(*Client) ([]T, error)) ([]T, error) {
	source, err := c.source(ctx)
	if err != nil {
		return nil, err
	}
	var live []T
	if source.client != nil {
		if live, err = read(source.client); err != nil {
			return nil, source.client.explain(ctx, err)
		}
	}
	return planned.Over(ctx, source.key, live, name), nil
}

func inspectSwarm(ctx context.Context, c *Client) (dockerapi.Swarm, error) {
	source, err := c.source(ctx)
	if err != nil {
		return dockerapi.Swarm{}, err
	}
	if next, ok := planned.Get[plannedSwarm](ctx, source.key, ""); ok {
		return next.swarm, nil
	}
	live, err := source.client.api.Swarm(ctx)
	return live, source.client.explain(ctx, err)
}

func readUnlockKey(ctx context.Context, c *Client) (string, error) {
	source, err := c.source(ctx)
	if err != nil {
		return "", err
	}
	if next, ok := planned.Get[plannedSwarm](ctx, source.key, ""); ok {
		return next.unlockKey, nil
	}
	key, err := source.client.api.UnlockKey(ctx)
	return key, source.client.explain(ctx, err)
}

// listNodes returns every node, oldest first.
func listNodes(ctx context.Context, c *Client) ([]dockerapi.Node, error) {
	nodes, err := readPlanned(ctx, c, func(n dockerapi.Node) string { return n.ID },
		func(c *Client) ([]dockerapi.Node, error) { return c.api.Nodes(ctx) })
	nodes = mapSlice(nodes, func(node dockerapi.Node) dockerapi.Node { return withPlannedMembership(ctx, node) })
	slices.SortFunc(nodes, func(a, b dockerapi.Node) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return nodes, err
}

func withPlannedMembership(ctx context.Context, node dockerapi.Node) dockerapi.Node {
	if _, left := planned.Get[plannedDeparture](ctx, anyServer, node.ID); left {
		if node.Status.State = engine.NodeStateDown; inRaft(node) {
			node.ManagerStatus = &engine.ManagerStatus{Addr: node.ManagerStatus.Addr, Reachability: engine.ReachabilityUnreachable}
		}
	}
	if change, ok := planned.Get[plannedRole](ctx, anyServer, node.ID); ok {
		node = withRole(node, change.role)
	}
	return node
}

// list returns at least the secrets or configs whose names begin with any of the prefixes.
func (k blobKind) list(ctx context.Context, c *Client, prefixes ...string) ([]blob, error) {
	return k.read(ctx, c, func(c *Client) ([]dockerapi.Blob, error) { return c.api.Blobs(ctx, k.api, prefixes...) })
}

// labelled returns at least the secrets or configs that have all the labels.
func (k blobKind) labelled(ctx context.Context, c *Client, labels ...string) ([]blob, error) {
	return k.read(ctx, c, func(c *Client) ([]dockerapi.Blob, error) { return c.api.LabelledBlobs(ctx, k.api, labels...) })
}

// inspect returns a list that is likely to have the secret or config, if it exists.
func (k blobKind) inspect(ctx context.Context, c *Client, name string) ([]blob, error) {
	return k.read(ctx, c, func(c *Client) ([]dockerapi.Blob, error) { return c.api.InspectBlob(ctx, k.api, name) })
}

func (k blobKind) read(ctx context.Context, c *Client, request func(*Client) ([]dockerapi.Blob, error)) ([]blob, error) {
	// Secrets and configs have one Go type, so they are planned under their kind and name.
	all, err := readPlanned(ctx, c, blob.planName, func(c *Client) ([]blob, error) {
		stored, err := request(c)
		return mapSlice(stored, k.decode), err
	})
	return filter(all, func(b blob) bool { return b.kind == k.name }), err
}

func (b blob) planName() string { return b.kind + " " + b.name }

// listNetworks returns the daemon's own networks, and the swarm's if the daemon can read them.
func listNetworks(ctx context.Context, c *Client) ([]network.Inspect, error) {
	return readNetworks(ctx, c, func(api *dockerapi.Client) ([]network.Inspect, error) { return api.Networks(ctx) })
}

func readNetworks(ctx context.Context, c *Client, request func(*dockerapi.Client) ([]network.Inspect, error)) ([]network.Inspect, error) {
	source, err := c.source(ctx)
	if err != nil {
		return nil, err
	}
	networks, err := request(cmp.Or(source.client, c).api)
	if _, shared := dockerapi.SharedLabel(ctx); shared && err != nil {
		return nil, c.explain(ctx, err) // a snapshot also has lists that need a manager
	} else if err != nil {
		return nil, err
	}
	own := filter(networks, func(n network.Inspect) bool { return n.Scope != swarmScope })
	shared := filter(networks, func(n network.Inspect) bool { return n.Scope == swarmScope && source.client != nil })
	return append(own, planned.Over(ctx, source.key, shared, func(n network.Inspect) string { return n.Name })...), nil
}

// builtinNetworkID returns the ID of the swarm's entry for the network "host" or "bridge".
func builtinNetworkID(ctx context.Context, c *Client, name string) (string, error) {
	source, err := c.source(ctx)
	if err != nil || source.client == nil {
		return name, err // in a planned swarm, the name stands for the ID
	}
	entry, err := source.client.api.SwarmNetwork(ctx, name)
	if dockerapi.Status(err) == http.StatusNotFound {
		return "", retry.Because(retry.ReadFailed, err) // every swarm has the entry, so the daemon could not read the swarm
	}
	return entry.ID, source.client.explain(ctx, err)
}

// listServices returns at least the services whose names begin with any of the prefixes, or all if there are none.
func listServices(ctx context.Context, c *Client, prefixes ...string) ([]dockerapi.Service, error) {
	return readPlanned(ctx, c, serviceName, func(c *Client) ([]dockerapi.Service, error) { return c.api.Services(ctx, prefixes...) })
}

func serviceName(s dockerapi.Service) string { return s.Spec.Name }

// isServicePlanned reports whether an earlier call would write the service.
func isServicePlanned(ctx context.Context, c *Client, name string) bool {
	source, _ := c.source(ctx) // the caller has just read the service, so the daemon is a manager
	_, ok := planned.Get[dockerapi.Service](ctx, source.key, name)
	return ok
}

// listTasks returns the tasks that one filter selects. The tasks of a planned service count as gone.
func listTasks(ctx context.Context, c *Client, key, value string) ([]engine.Task, error) {
	source, err := c.source(ctx)
	if err != nil || source.client == nil || isPlaceholder(value) {
		return nil, err
	}
	tasks, err := source.client.api.Tasks(ctx, key, value)
	if dockerapi.Status(err) == http.StatusNotFound && dockerapi.MessageContains(err, "service "+value+" not found") {
		return nil, retry.Because(retry.Conflict, err) // another writer has removed the service since it was read
	}
	replaced := map[string]bool{}
	for _, service := range planned.All[dockerapi.Service](ctx, source.key) {
		if service.Value != nil {
			replaced[service.Value.ID] = true
		}
	}
	for i := range tasks {
		if move, ok := planned.Get[plannedMove](ctx, source.key, tasks[i].ID); ok && move != nil {
			tasks[i].NodeID = move.nodeID
		} else if ok {
			tasks[i].DesiredState, tasks[i].Status.State = engine.TaskStateShutdown, engine.TaskStateShutdown
		}
	}
	return slices.DeleteFunc(tasks, func(t engine.Task) bool { return replaced[t.ServiceID] }), source.client.explain(ctx, err)
}
