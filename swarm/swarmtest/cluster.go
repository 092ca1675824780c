package swarmtest

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"net/netip"
	"slices"
	"time"

	dockernet "github.com/docker/docker/api/types/network"
	engine "github.com/docker/docker/api/types/swarm"
)

// cluster is what the managers of one swarm store.
type cluster struct {
	engine.Swarm
	workloads
	network   *network
	nodes     []*node
	unlockKey string
	index     uint64 // the position in Raft's log, which versions are taken from

	nextRoot string
	rotating delay
}

func newCluster(n *network, req engine.InitRequest) (*cluster, *Fault) {
	c := &cluster{network: n}
	c.ID, c.CreatedAt = n.newID(), time.Now()
	c.DefaultAddrPool, c.SubnetSize, c.DataPathPort = []string{"10.0.0.0/8"}, 24, cmp.Or(req.DataPathPort, 4789)
	if req.DefaultAddrPool != nil {
		c.DefaultAddrPool, c.SubnetSize = req.DefaultAddrPool, cmp.Or(req.SubnetSize, 24)
	}
	for _, text := range c.DefaultAddrPool {
		pool, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, refusal(http.StatusBadRequest, "invalid JSON: %v", err)
		}
		if c.SubnetSize > 29 || pool.Bits() > int(c.SubnetSize) {
			return nil, refusal(http.StatusInternalServerError, "invalid base pool %s for subnet size %d", text, c.SubnetSize)
		}
	}
	if c.DataPathPort < 1024 || c.DataPathPort > 49151 {
		return nil, refusal(http.StatusInternalServerError, "Datapath port number is not in valid range (1024-49151) : %d", c.DataPathPort)
	}

	c.Spec = engine.Spec{
		Orchestration: engine.OrchestrationConfig{TaskHistoryRetentionLimit: new(int64(5))},
		Raft:          engine.RaftConfig{SnapshotInterval: 10000, LogEntriesForSlowFollowers: 500, ElectionTick: 10, HeartbeatTick: 1},
		Dispatcher:    engine.DispatcherConfig{HeartbeatPeriod: 5 * time.Second},
		CAConfig:      engine.CAConfig{NodeCertExpiry: 90 * 24 * time.Hour},
	}
	c.trust(newRoot())
	c.addNetwork(dockernet.CreateRequest{Name: "ingress", CreateOptions: dockernet.CreateOptions{Driver: "overlay", Ingress: true}})
	return c, c.store(c.Spec)
}

// mergeSpec lays a request to init over the stored spec.
func mergeSpec(stored, given engine.Spec) engine.Spec {
	if len(given.Labels) == 0 {
		given.Labels = stored.Labels
	}
	given.Orchestration = cmp.Or(given.Orchestration, stored.Orchestration)
	given.Dispatcher = cmp.Or(given.Dispatcher, stored.Dispatcher)
	given.Raft = engine.RaftConfig{
		SnapshotInterval:           cmp.Or(given.Raft.SnapshotInterval, stored.Raft.SnapshotInterval),
		KeepOldSnapshots:           cmp.Or(given.Raft.KeepOldSnapshots, stored.Raft.KeepOldSnapshots),
		LogEntriesForSlowFollowers: cmp.Or(given.Raft.LogEntriesForSlowFollowers, stored.Raft.LogEntriesForSlowFollowers),
		ElectionTick:               cmp.Or(given.Raft.ElectionTick, stored.Raft.ElectionTick),
		HeartbeatTick:              cmp.Or(given.Raft.HeartbeatTick, stored.Raft.HeartbeatTick),
	}
	given.CAConfig.NodeCertExpiry = cmp.Or(given.CAConfig.NodeCertExpiry, stored.CAConfig.NodeCertExpiry)
	given.CAConfig.ExternalCAs = slices.Concat(stored.CAConfig.ExternalCAs, given.CAConfig.ExternalCAs)
	return given // its counter and autolock replace the stored ones even when zero
}

// touch gives an object its next version.
func (c *cluster) touch(meta *engine.Meta) {
	const jump = 3
	c.index += jump
	meta.Version.Index, meta.UpdatedAt = c.index, time.Now()
}

func (c *cluster) inspect(request) (any, *Fault) { return c.Swarm, nil }

func (c *cluster) showUnlockKey(request) (any, *Fault) {
	return engine.UnlockKeyResponse{UnlockKey: c.unlockKey}, nil
}

func (c *cluster) update(r request) (any, *Fault) {
	var spec engine.Spec
	if failure := cmp.Or(r.decode(&spec), r.checkVersion(c.Version)); failure != nil {
		return nil, failure
	}
	if failure := c.store(spec); failure != nil {
		return nil, failure
	}
	if r.flag("rotateWorkerToken") {
		c.JoinTokens.Worker = c.newToken()
	}
	if r.flag("rotateManagerToken") {
		c.JoinTokens.Manager = c.newToken()
	}
	if r.flag("rotateManagerUnlockKey") && c.unlockKey != "" {
		c.unlockKey = newUnlockKey()
	}
	return nil, nil
}

// store replaces the spec: what it leaves out becomes zero.
func (c *cluster) store(spec engine.Spec) *Fault {
	switch expiry := spec.CAConfig.NodeCertExpiry; {
	case spec.Name != "" && spec.Name != "default":
		return refusal(http.StatusBadRequest, `swarm spec must be named "default"`)
	case expiry != 0 && expiry < time.Hour:
		return invalidArgument("minimum certificate expiry time is: 1h0m0s")
	case spec.Dispatcher.HeartbeatPeriod < 0:
		return invalidArgument("heartbeat time period cannot be a negative duration")
	}
	if failure := c.changeCA(spec.CAConfig); failure != nil {
		return failure
	}

	spec.Name, spec.Labels, spec.TaskDefaults = "default", notNil(spec.Labels), engine.TaskDefaults{}
	spec.CAConfig.SigningCACert, spec.CAConfig.SigningCAKey = "", ""
	spec.Orchestration.TaskHistoryRetentionLimit = cmp.Or(spec.Orchestration.TaskHistoryRetentionLimit, new(int64))
	spec.Raft.KeepOldSnapshots = cmp.Or(spec.Raft.KeepOldSnapshots, new(uint64))
	if c.unlockKey = cmp.Or(c.unlockKey, newUnlockKey()); !spec.EncryptionConfig.AutoLockManagers {
		c.unlockKey = ""
	}
	c.Spec = spec
	c.touch(&c.Meta)
	return nil
}

const unlockKeyPrefix = "SWMKEY-1-"

func newUnlockKey() string {
	var key [32]byte
	_, _ = rand.Read(key[:]) // it never fails
	return unlockKeyPrefix + base64.RawStdEncoding.EncodeToString(key[:])
}

func (c *cluster) clone() *cluster {
	twin := *c
	twin.nodes, twin.workloads = copyOf(c.nodes), copyOf(c.workloads)
	return &twin
}

func invalidArgument(text string) *Fault {
	return rpcRefusal(http.StatusBadRequest, "InvalidArgument", "%s", text)
}

func notNil(labels map[string]string) map[string]string {
	if labels == nil {
		return map[string]string{}
	}
	return labels
}
