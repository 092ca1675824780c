package swarm

import (
	"context"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
)

// RotateSpec says which secrets to replace.
type RotateSpec struct {
	_ [0]func()

	// WorkerToken and ManagerToken replace a join token. Nodes that have joined stay.
	WorkerToken, ManagerToken bool

	// UnlockKey replaces the unlock key. A manager that is down during the rotation still needs the old key.
	UnlockKey bool
}

// Validate returns the [ensure.InvalidError] that [Rotate] would return for s, or nil. It sends no request.
func (s RotateSpec) Validate() error {
	var problems errs.Problems
	if !s.WorkerToken && !s.ManagerToken && !s.UnlockKey {
		problems.Add("", "set at least one of WorkerToken, ManagerToken and UnlockKey")
	}
	return problems.Err()
}

// Rotate replaces join tokens or the unlock key, and returns the new values. It acts on every call.
// Rotating the unlock key while autolock is off returns [ensure.ErrRefused].
func Rotate(ctx context.Context, c *Client, spec RotateSpec, opts *ensure.Options) (ClusterResult, error) {
	call := rotateCall{clusterView: clusterView{client: c}, spec: spec}
	report, err := converge.Run(ctx, c.daemonCall(kindCluster), &call, opts)
	return ClusterResult{Report: report, Cluster: call.cluster()}, err
}

type rotateCall struct {
	clusterView
	spec RotateSpec

	before map[string]string // the secrets before the latest write with an unclear outcome
}

func (r *rotateCall) Validate(problems *errs.Problems) {
	r.client.validate(problems, "client")
	problems.Include("", r.spec.Validate())
}

func (r *rotateCall) Plan(ctx context.Context, past converge.History) (plan converge.Plan, err error) {
	if err := r.read(ctx); err != nil {
		return plan, err
	}
	if r.spec.UnlockKey && !r.live.Spec.EncryptionConfig.AutoLockManagers {
		return plan, errs.Refused("unlockKey: there is no unlock key, as autolock is off; set AutolockManagers with EnsureCluster")
	}

	changes := r.changes()
	secrets, replaced := r.credentialsIn(changes), past.Unclear()
	for path, value := range secrets {
		replaced = replaced && value != r.before[path]
	}
	if !replaced {
		plan.Steps = []converge.Step{{
			Name: "SwarmUpdate", Action: ensure.Updated, Changes: changes, Withheld: secrets, Confirm: r.isSameSwarm(),
			Write: func(ctx context.Context) converge.Outcome {
				outcome := r.update(ctx, r.live.Spec, engine.UpdateFlags{
					RotateWorkerToken: r.spec.WorkerToken, RotateManagerToken: r.spec.ManagerToken, RotateManagerUnlockKey: r.spec.UnlockKey,
				})
				if outcome.Unclear {
					r.before = secrets
				}
				return outcome
			},
		}}
		plan.Predict = func(ctx context.Context) { r.predictUpdate(ctx, clusterUpdate{spec: r.live.Spec, changes: changes}) }
	}
	err = r.noteStalledRotation(ctx, &plan)
	return plan, err
}

func (r *rotateCall) changes() (changes []ensure.Change) {
	for path, wanted := range inKeyOrder(map[string]bool{"workerToken": r.spec.WorkerToken, "managerToken": r.spec.ManagerToken, "unlockKey": r.spec.UnlockKey}) {
		if wanted {
			changes = append(changes, secretChange(path, ensure.Updated))
		}
	}
	return changes
}
