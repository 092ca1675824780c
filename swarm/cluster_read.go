package swarm

import (
	"context"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// Cluster is a swarm as it is. [ClusterSpec] explains its settings.
type Cluster struct {
	// ID identifies the swarm.
	ID string `json:"id,omitempty"`

	// WorkerToken and ManagerToken let a daemon join in that role.
	WorkerToken  ensure.Secret `json:"-"`
	ManagerToken ensure.Secret `json:"-"`
	// UnlockKey is empty unless autolock is on.
	UnlockKey ensure.Secret `json:"-"`

	// CACert is the root certificate that the nodes trust, as PEM text.
	CACert string `json:"caCert,omitempty"`
	// CARotating means that the root is being replaced. Both tokens change when that ends.
	CARotating bool `json:"caRotating,omitempty"`

	DataPathPort               int               `json:"dataPathPort,omitempty"`
	DefaultAddrPool            []string          `json:"defaultAddrPool,omitempty"`
	SubnetSize                 int               `json:"subnetSize,omitempty"`
	Labels                     map[string]string `json:"labels,omitempty"`
	TaskHistoryRetentionLimit  int               `json:"taskHistoryRetentionLimit"`
	SnapshotInterval           int               `json:"snapshotInterval"`
	KeepOldSnapshots           int               `json:"keepOldSnapshots"`
	LogEntriesForSlowFollowers int               `json:"logEntriesForSlowFollowers"`
	ElectionTick               int               `json:"electionTick"`
	HeartbeatTick              int               `json:"heartbeatTick"`
	DispatcherHeartbeatPeriod  time.Duration     `json:"dispatcherHeartbeatPeriod"`
	NodeCertExpiry             time.Duration     `json:"nodeCertExpiry"`
	ExternalCAs                []ExternalCA      `json:"externalCAs,omitempty"`
	CAForceRotate              int               `json:"caForceRotate"`
	AutolockManagers           bool              `json:"autolockManagers"`
}

// ClusterResult is the outcome of a call on a swarm.
type ClusterResult struct {
	ensure.Report

	// Cluster is the swarm afterwards. In a dry run it is the swarm as it is now, which is the zero
	// value if there is none. Beside an error it is the swarm as last read.
	Cluster Cluster `json:"cluster,omitzero"`
}

const clusterResource = "swarm cluster"

// InspectCluster returns the swarm that the daemon manages, with its tokens and unlock key.
// Off a manager with quorum it is [ensure.ErrRefused].
func InspectCluster(ctx context.Context, c *Client) (Cluster, error) {
	var faults fault.List
	c.validate(&faults, "the client")
	view, name := clusterView{client: c}, c.at(clusterResource)
	err := faults.Err(ensure.ErrInvalid)
	if err == nil {
		err = retry.Do(ctx, converge.Logger(name, nil), func() error { return view.read(ctx) })
	}
	return view.cluster(), fault.In(name, err)
}

// clusterView is the latest look at a swarm, and the calls that return one share it.
type clusterView struct {
	client *Client

	live      dockerapi.Swarm
	unlockKey ensure.Secret
	outdated  bool // a write was sent since
	stalled   bool // a rotation that this call did not start cannot end
}

func (v *clusterView) read(ctx context.Context) error {
	live, err := inspectSwarm(ctx, v.client)
	if err != nil {
		return err
	}
	var key string
	if live.Spec.EncryptionConfig.AutoLockManagers {
		if key, err = v.client.api.UnlockKey(ctx); err != nil {
			return v.client.explain(ctx, err)
		}
	}
	v.live, v.unlockKey, v.outdated = live, ensure.NewSecret(key), false
	return nil
}

func inspectSwarm(ctx context.Context, c *Client) (dockerapi.Swarm, error) {
	live, err := c.api.Swarm(ctx)
	return live, c.explain(ctx, err)
}

// update writes what differs in spec, unless another writer has got in since the last read.
func (v *clusterView) update(ctx context.Context, spec engine.Spec, flags engine.UpdateFlags) error {
	secrets := strings.Split(spec.CAConfig.SigningCAKey, "\n")
	for _, ca := range spec.CAConfig.ExternalCAs {
		_, password := splitPassword(ptr.Value(ca).URL)
		secrets = append(secrets, password)
	}
	v.outdated = true
	return v.client.api.UpdateSwarm(ctx, v.live, spec, flags, secrets...)
}

// Settle reads the swarm again after a write, and waits for a CA rotation to end, since only then
// are the tokens final.
func (v *clusterView) Settle(ctx context.Context) error {
	if v.outdated || v.live.RootRotationInProgress && !v.stalled {
		if err := v.read(ctx); err != nil {
			return awaitManager(err)
		}
	}
	if !v.live.RootRotationInProgress || v.stalled {
		return nil
	}
	return v.awaitRotation(ctx)
}

func (v *clusterView) awaitRotation(ctx context.Context) error {
	if err := v.checkRotatable(ctx); err != nil {
		return awaitManager(err)
	}
	return retry.Pending("the CA is being rotated")
}

// checkRotatable refuses a rotation that cannot end: every node must take part, however long it is gone.
func (v *clusterView) checkRotatable(ctx context.Context) error {
	down, err := downNodes(ctx, v.client)
	if err != nil || len(down) == 0 {
		return err
	}
	return fault.New(ensure.ErrRefused, "%s", stalledBy(down))
}

// noteStalledRotation lets a call that does not concern the CA go on without waiting for it in vain.
func (v *clusterView) noteStalledRotation(ctx context.Context, plan *converge.Plan) error {
	if v.stalled = false; !v.live.RootRotationInProgress {
		return nil
	}
	down, err := downNodes(ctx, v.client)
	if v.stalled = len(down) > 0; v.stalled {
		plan.Warnings = append(plan.Warnings, stalledBy(down)+"; the join tokens will change when the one under way ends")
	}
	return err
}

func stalledBy(down []string) string {
	return "a CA rotation cannot end while nodes are down (" + strings.Join(down, ", ") + "); bring them back or remove them with RemoveNode"
}

func (v *clusterView) cluster() Cluster {
	live, spec := v.live, v.live.Spec
	cluster := Cluster{
		ID:           live.ID,
		WorkerToken:  ensure.NewSecret(live.JoinTokens.Worker),
		ManagerToken: ensure.NewSecret(live.JoinTokens.Manager),
		UnlockKey:    v.unlockKey,
		CACert:       live.TLSInfo.TrustRoot,
		CARotating:   live.RootRotationInProgress,

		DataPathPort:               int(live.DataPathPort),
		DefaultAddrPool:            live.DefaultAddrPool,
		SubnetSize:                 int(live.SubnetSize),
		Labels:                     spec.Labels,
		TaskHistoryRetentionLimit:  int(ptr.Value(spec.Orchestration.TaskHistoryRetentionLimit)),
		SnapshotInterval:           signed(spec.Raft.SnapshotInterval),
		KeepOldSnapshots:           signed(ptr.Value(spec.Raft.KeepOldSnapshots)),
		LogEntriesForSlowFollowers: signed(spec.Raft.LogEntriesForSlowFollowers),
		ElectionTick:               spec.Raft.ElectionTick,
		HeartbeatTick:              spec.Raft.HeartbeatTick,
		DispatcherHeartbeatPeriod:  spec.Dispatcher.HeartbeatPeriod,
		NodeCertExpiry:             spec.CAConfig.NodeCertExpiry,
		CAForceRotate:              signed(spec.CAConfig.ForceRotate),
		AutolockManagers:           spec.EncryptionConfig.AutoLockManagers,
	}
	for _, ca := range spec.CAConfig.ExternalCAs {
		shown, _ := splitPassword(ptr.Value(ca).URL)
		cluster.ExternalCAs = append(cluster.ExternalCAs, ExternalCA{URL: shown, CACert: ptr.Value(ca).CACert, Options: ptr.Value(ca).Options})
	}
	return cluster
}
