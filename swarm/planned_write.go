package swarm

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/docker/docker/api/types/network"
	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// This file predicts what each write would leave behind, for the reads in planned_read.go.
// A prediction is the state once Docker has finished the work that the write starts.

// predict stores an object of the daemon's swarm. Nil stands for a removal.
func predict[T any](ctx context.Context, c *Client, name string, value *T) {
	source, _ := c.source(ctx) // if the swarm is missing, the daemon's own key serves
	planned.Put(ctx, source.key, name, value)
}

// predictCreation stores a new swarm with Docker's defaults, its first node and its ingress network.
func (c *clusterCall) predictCreation(ctx context.Context, hostname string) {
	const defaultDataPathPort = 4789
	view := clusterView{client: c.client}
	view.live.JoinTokens = engine.JoinTokens{Worker: newPlaceholder(), Manager: newPlaceholder()}
	view.live.ClusterInfo = engine.ClusterInfo{
		ID: newPlaceholder(), DefaultAddrPool: slices.Clone(c.spec.addrPool()),
		SubnetSize:   uint32(cmp.Or(c.spec.SubnetSize, defaultSubnetSize)),     //nolint:gosec // validated
		DataPathPort: uint32(cmp.Or(c.spec.DataPathPort, defaultDataPathPort)), //nolint:gosec // validated
		Spec:         defaultSwarmSpec(),
	}
	if view.live.DefaultAddrPool == nil {
		view.live.DefaultAddrPool = []string{defaultAddrPool}
	}

	// A new key hides whatever was planned for a swarm that the daemon was in before.
	node := newNode(hostname, RoleManager, c.spec.Availability, c.spec.AdvertiseAddr)
	predictMember(ctx, c.client, node, swarmSource{key: view.live.ID}, nil)
	update, _ := compareCluster(view.live.ClusterInfo, c.spec, c.ca) // Plan has reported any error
	view.predictUpdate(ctx, update)

	firstSubnet := netip.PrefixFrom(Subnet{CIDR: view.live.DefaultAddrPool[0]}.prefix().Addr(), int(view.live.SubnetSize))
	predictNetwork(ctx, c.client, NetworkSpec{Name: "ingress", Ingress: new(true), Subnets: []Subnet{{CIDR: firstSubnet.String()}}})
}

func defaultSwarmSpec() engine.Spec {
	return engine.Spec{
		Orchestration: engine.OrchestrationConfig{TaskHistoryRetentionLimit: new(int64(5))},
		Raft: engine.RaftConfig{
			SnapshotInterval: 10000, KeepOldSnapshots: new(uint64(0)), LogEntriesForSlowFollowers: 500, ElectionTick: 10, HeartbeatTick: 1,
		},
		Dispatcher: engine.DispatcherConfig{HeartbeatPeriod: 5 * time.Second},
		CAConfig:   engine.CAConfig{NodeCertExpiry: 90 * 24 * time.Hour},
	}
}

func (v *clusterView) predictUpdate(ctx context.Context, update clusterUpdate) {
	next := plannedSwarm{v.live, v.unlockKey}
	next.swarm.Spec, next.swarm.RootRotationInProgress = update.spec, v.stalled
	next.swarm.Spec.CAConfig.SigningCACert, next.swarm.Spec.CAConfig.SigningCAKey = "", "" // Docker never returns these
	if update.rotates {
		next.swarm.TLSInfo = engine.TLSInfo{TrustRoot: update.spec.CAConfig.SigningCACert} // empty if Docker generates it
	}
	credentials := map[string]*string{
		"workerToken": &next.swarm.JoinTokens.Worker, "managerToken": &next.swarm.JoinTokens.Manager, "unlockKey": &next.unlockKey,
	}
	for path := range v.credentialsIn(update.changes) {
		*credentials[path] = newPlaceholder()
	}
	predict(ctx, v.client, "", &next)
}

func newNode(hostname string, role Role, availability Availability, advertiseAddr string) dockerapi.Node {
	var node dockerapi.Node
	node.ID, node.CreatedAt, node.Description.Hostname = newPlaceholder(), time.Now(), hostname
	node.Spec.Availability, node.Status.State = engine.NodeAvailability(cmp.Or(availability, AvailabilityActive)), engine.NodeStateReady
	if ip, ok := addressOf(advertiseAddr).ip(); ok {
		node.Status.Addr = ip.String()
	}
	return withRole(node, role)
}

// withRole returns the node once a change of role has taken effect. A node that is down does not enter Raft.
func withRole(node dockerapi.Node, role Role) dockerapi.Node {
	switch node.Spec.Role = engine.NodeRole(role); {
	case role == RoleWorker:
		node.ManagerStatus = nil
	case !inRaft(node) && !isDown(node):
		node.ManagerStatus = &engine.ManagerStatus{Reachability: engine.ReachabilityReachable}
	}
	return node
}

// predictMember stores the state of a daemon that would enter a swarm, and its node if the swarm is known.
func predictMember(ctx context.Context, c *Client, node dockerapi.Node, source swarmSource, managers []address) {
	local := localNode{state: state(node.Spec.Role)}
	local.NodeID, local.Hostname = node.ID, node.Description.Hostname
	local.RemoteManagers = mapSlice(managers, func(a address) engine.Peer { return engine.Peer{Addr: a.String()} })
	planned.Put(ctx, c.planKey(), "", &plannedDaemon{local, source})
	if source.key != "" {
		planned.Put(ctx, source.key, node.ID, &node)
	}
}

// predict assumes a worker if the token's role is not known.
func (j *joinCall) predict(ctx context.Context) {
	var source swarmSource
	if j.spec.Manager != nil {
		source, _ = j.spec.Manager.source(ctx) // if the swarm is missing, the daemon's own key serves
	}
	node := newNode(j.local.Hostname, cmp.Or(j.target.role, RoleWorker), j.spec.Availability, j.spec.AdvertiseAddr)
	predictMember(ctx, j.client, node, source, j.target.addrs)
}

func (l *leaveCall) predict(ctx context.Context) {
	local := localNode{Info: dockerapi.Info{Hostname: l.member.Hostname}, state: inactive}
	planned.Put(ctx, l.client.planKey(), "", &plannedDaemon{local: local})
	planned.Put(ctx, anyServer, l.identified.NodeID, &plannedDeparture{})
}

// predictRole takes the client of the manager that would make the change.
func predictRole(ctx context.Context, c *Client, nodeID string, role Role) {
	source, _ := c.source(ctx) // the caller has just read the node, so the daemon is a manager
	planned.Put(ctx, anyServer, nodeID, &plannedRole{role, source})
}

func predictNode(ctx context.Context, c *Client, node dockerapi.Node, next engine.NodeSpec) {
	if node.ID == "" {
		return // the node has not joined
	}
	before := node.Spec.Role
	node.Spec = next
	predict(ctx, c, node.ID, &node)
	if next.Role != before {
		predictRole(ctx, c, node.ID, Role(next.Role))
	}
}

// predict lets each task stand for its own replacement.
func (d *drainCall) predict(ctx context.Context) {
	for taskID, nodeID := range d.foresee().moves {
		predict(ctx, d.client, taskID, ptr.IfSet(plannedMove{nodeID}))
	}
	next := d.node.Spec
	next.Availability = engine.NodeAvailabilityDrain
	predictNode(ctx, d.client, d.node, next)
	for _, w := range d.workloads {
		if d.hasExtra(w.Spec) {
			predictService(ctx, d.client, &w.Service, withoutExtra(w.Spec))
		}
	}
}

func predictNodeRemovals(ctx context.Context, c *Client, nodes []dockerapi.Node) {
	for _, node := range nodes {
		predict[dockerapi.Node](ctx, c, node.ID, nil)
		if actingManager(node) {
			predictRole(ctx, c, node.ID, RoleWorker)
		}
	}
}

// predictNetwork leaves out the addresses that Docker would pick from the swarm's pool.
func predictNetwork(ctx context.Context, c *Client, spec NetworkSpec) {
	options := spec.forDaemon()
	for i, subnet := range spec.Subnets {
		if config := &options.IPAM.Config[i]; config.Gateway == "" && config.IPRange == "" && !subnet.fromPool() {
			config.Gateway = subnet.prefix().Addr().Next().String()
		}
	}
	predict(ctx, c, spec.Name, &network.Inspect{
		ID: newPlaceholder(), Name: spec.Name, Scope: swarmScope, Driver: options.Driver, IPAM: *options.IPAM,
		Options: options.Options, Labels: options.Labels,
		Attachable: options.Attachable, Internal: options.Internal, Ingress: options.Ingress, EnableIPv6: ptr.Value(options.EnableIPv6),
	})
}

// predict keeps a new secret's data, so that a later call can compare it without the slow fingerprint.
func (k blobKind) predict(ctx context.Context, c *Client, next blob) {
	next.kind, next.id = k.name, cmp.Or(next.id, newPlaceholder())
	predict(ctx, c, next.planName(), &next)
}

func predictBlobRemovals(ctx context.Context, c *Client, blobs []blob) {
	for _, b := range blobs {
		predict[blob](ctx, c, b.planName(), nil)
	}
}

// asStored returns the spec that the daemon would store for the update: without the mount options that it
// drops, and with a job's counts filled in.
func (u serviceUpdate) asStored(stored engine.ServiceSpec, ids ids) engine.ServiceSpec {
	u.Patch.Mounts, _ = withoutDropped(u.Patch.Mounts, u.live.Mounts)
	next := u.appliedTo(stored, ids)
	filled := decodeService(next, nil)
	return patched(next, ServiceSpec{MaxConcurrent: filled.MaxConcurrent, TotalCompletions: filled.TotalCompletions}, ids)
}

// predictService takes the live service, which is nil for a creation.
func predictService(ctx context.Context, c *Client, live *dockerapi.Service, spec engine.ServiceSpec) {
	next := ptr.Value(live)
	if !sameJSON(next.Spec.EndpointSpec, spec.EndpointSpec) {
		next.Endpoint = engine.Endpoint{Ports: ptr.Value(spec.EndpointSpec).Ports}
	}
	next.ID, next.Spec, next.PreviousSpec, next.UpdateStatus = cmp.Or(next.ID, newPlaceholder()), spec, nil, nil
	predict(ctx, c, spec.Name, &next)
}
