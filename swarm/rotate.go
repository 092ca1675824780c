package swarm

import (
	"context"
	"maps"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
)

// RotateSpec says which secrets to replace.
type RotateSpec struct {
	_ [0]func()

	// WorkerToken and ManagerToken replace a join token. Nodes that have joined stay.
	WorkerToken, ManagerToken bool

	// UnlockKey replaces the unlock key. A manager that is away meanwhile still needs the old one.
	UnlockKey bool
}

// Rotate replaces join tokens or the unlock key, and returns the new ones. It acts on every call.
// Rotating the unlock key while autolock is off is [ensure.ErrRefused].
func Rotate(ctx context.Context, c *Client, spec RotateSpec, opts *ensure.Options) (ClusterResult, error) {
	call := rotateCall{clusterView: clusterView{client: c}, spec: spec}
	report, err := converge.Run(ctx, c.at(clusterResource), &call, opts)
	return ClusterResult{Report: report, Cluster: call.cluster()}, err
}

type rotateCall struct {
	clusterView
	spec RotateSpec

	beforeDoubt map[string]string // the secrets before a write that got no clear reply
}

func (r *rotateCall) Validate(context.Context) error {
	var faults fault.List
	r.client.validate(&faults, "the client")
	if !r.spec.WorkerToken && !r.spec.ManagerToken && !r.spec.UnlockKey {
		faults.Addf("set at least one of WorkerToken, ManagerToken and UnlockKey")
	}
	return faults.Err(ensure.ErrInvalid)
}

func (r *rotateCall) Plan(ctx context.Context) (converge.Plan, error) {
	var plan converge.Plan
	if err := r.read(ctx); err != nil {
		return plan, err
	}
	if r.spec.UnlockKey && !r.live.Spec.EncryptionConfig.AutoLockManagers {
		return plan, fault.New(ensure.ErrRefused, "there is no unlock key, as autolock is off; set AutolockManagers with EnsureCluster")
	}

	step, replaced := converge.Step{Name: "SwarmUpdate", Action: ensure.Updated, Write: r.rotate}, r.beforeDoubt != nil
	secrets := r.secrets()
	for _, path := range slices.Sorted(maps.Keys(secrets)) {
		step.Changes = append(step.Changes, secretChange(path, ensure.Updated))
		replaced = replaced && secrets[path] != r.beforeDoubt[path]
	}
	if !replaced {
		plan.Steps = []converge.Step{step}
	}
	return plan, r.noteStalledRotation(ctx, &plan)
}

// secrets returns the live value of each secret to replace, by its path.
func (r *rotateCall) secrets() map[string]string {
	secrets := map[string]string{}
	if r.spec.WorkerToken {
		secrets["workerToken"] = r.live.JoinTokens.Worker
	}
	if r.spec.ManagerToken {
		secrets["managerToken"] = r.live.JoinTokens.Manager
	}
	if r.spec.UnlockKey {
		secrets["unlockKey"] = r.unlockKey.Reveal()
	}
	return secrets
}

func (r *rotateCall) rotate(ctx context.Context) error {
	err := r.update(ctx, r.live.Spec, engine.UpdateFlags{
		RotateWorkerToken:      r.spec.WorkerToken,
		RotateManagerToken:     r.spec.ManagerToken,
		RotateManagerUnlockKey: r.spec.UnlockKey,
	})
	if converge.IsUnclear(err) {
		r.beforeDoubt = r.secrets()
	}
	return err
}
