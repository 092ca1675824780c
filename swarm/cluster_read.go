package swarm

import (
	"context"
	"strings"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// Cluster is a swarm's live state. [ClusterSpec] explains its settings.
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
	// CARotating means that the root is being replaced. Both tokens change when the rotation ends.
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
	// value if there is none. If the call fails, it is the swarm as last read.
	Cluster Cluster `json:"cluster,omitzero"`
}

const kindCluster = "swarm cluster"

// InspectCluster returns the swarm that the daemon manages, with its tokens and unlock key.
// It returns [ensure.ErrRefused] unless the daemon is a manager with quorum.
func InspectCluster(ctx context.Context, c *Client) (Cluster, error) {
	call := inspectCall{view: clusterView{client: c}}
	_, err := converge.Run(ctx, c.daemonCall(kindCluster), &call, nil)
	return call.view.cluster(), err
}

// inspectCall does not embed its view, whose Settle would wait for a CA rotation.
type inspectCall struct{ view clusterView }

func (i *inspectCall) Validate(problems *errs.Problems) { i.view.client.validate(problems, "client") }

func (i *inspectCall) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	return converge.Plan{}, i.view.read(ctx)
}

// clusterView is the latest read of a swarm. Every call that returns a Cluster has one.
type clusterView struct {
	client *Client

	live      dockerapi.Swarm
	unlockKey string
	stalled   bool // a rotation that this call did not start cannot end
}

func (v *clusterView) read(ctx context.Context) error {
	live, err := inspectSwarm(ctx, v.client)
	if err != nil {
		return err
	}
	var key string
	if live.Spec.EncryptionConfig.AutoLockManagers {
		if key, err = readUnlockKey(ctx, v.client); err != nil {
			return err
		}
	}
	v.live, v.unlockKey = live, key
	return nil
}

// update writes what differs in spec, unless another writer has changed the swarm since the last read.
func (v *clusterView) update(ctx context.Context, spec engine.Spec, flags engine.UpdateFlags) converge.Outcome {
	secrets := strings.Split(spec.CAConfig.SigningCAKey, "\n")
	for _, ca := range spec.CAConfig.ExternalCAs {
		_, password := splitPassword(ptr.Value(ca).URL)
		secrets = append(secrets, password)
	}
	return v.client.api.UpdateSwarm(ctx, v.live, spec, flags, secrets...)
}

// Settle reads the swarm again after a write, and waits for a CA rotation to end, since only then
// are the tokens final.
func (v *clusterView) Settle(ctx context.Context, past converge.History) converge.Outcome {
	if past.Outdated() || v.live.RootRotationInProgress && !v.stalled {
		if err := v.read(ctx); err != nil {
			return converge.Failed(awaitManager(err))
		}
	}
	if !v.live.RootRotationInProgress || v.stalled {
		return converge.Done()
	}
	return v.awaitRotation(ctx)
}

func (v *clusterView) awaitRotation(ctx context.Context) converge.Outcome {
	if err := v.checkRotatable(ctx); err != nil {
		return converge.Failed(awaitManager(err))
	}
	return converge.Waiting("the CA is being rotated")
}

// isSameSwarm returns a Step.Confirm that fails if the swarm has been replaced since the latest read.
func (v *clusterView) isSameSwarm() func() bool {
	id := v.live.ID
	return func() bool { return v.live.ID == id }
}

// credentialsIn returns the live value of each token or key that the changes replace, by its path.
func (v *clusterView) credentialsIn(changes []ensure.Change) map[string]string {
	all := map[string]string{"workerToken": v.live.JoinTokens.Worker, "managerToken": v.live.JoinTokens.Manager, "unlockKey": v.unlockKey}
	changed := map[string]string{}
	for _, change := range changes {
		if value, ok := all[change.Path]; ok {
			changed[change.Path] = assigned(value)
		}
	}
	return changed
}

// checkRotatable refuses a rotation that cannot end: every node must take part, even a node that has long been down.
func (v *clusterView) checkRotatable(ctx context.Context) error {
	down, err := downNodes(ctx, v.client)
	if err != nil || len(down) == 0 {
		return err
	}
	return errs.Refused("%s", stalledBy(down))
}

// noteStalledRotation lets a call that does not concern the CA go on without waiting for a rotation that cannot end.
func (v *clusterView) noteStalledRotation(ctx context.Context, plan *converge.Plan) error {
	if v.stalled = false; !v.live.RootRotationInProgress {
		return nil
	}
	down, err := downNodes(ctx, v.client)
	if v.stalled = len(down) > 0; v.stalled {
		plan.Warnings = append(plan.Warnings, stalledBy(down)+"; the join tokens will change when the rotation in progress ends")
	}
	return err
}

func stalledBy(down []string) string {
	return "a CA rotation cannot end while nodes are down (" + strings.Join(down, ", ") + "); bring them back or remove them with RemoveNode"
}

func (v *clusterView) cluster() Cluster {
	live, spec := v.live, v.live.Spec
	cluster := Cluster{
		ID:           assigned(live.ID),
		WorkerToken:  ensure.NewSecret(assigned(live.JoinTokens.Worker)),
		ManagerToken: ensure.NewSecret(assigned(live.JoinTokens.Manager)),
		UnlockKey:    ensure.NewSecret(assigned(v.unlockKey)),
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
