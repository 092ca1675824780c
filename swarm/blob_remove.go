package swarm

import (
	"context"
	"errors"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

type blobRemoval struct {
	name           string
	unusedVersions bool
	keep           string
}

func (r blobRemoval) Validate() error {
	var problems errs.Problems
	validateBlobName(&problems, "name", r.name, maxBlobName)
	if r.keep != "" && (!r.unusedVersions || (blob{name: r.keep}).number(r.name) == 0) {
		problems.Add("keep", "%q needs UnusedVersions, and must be a version of Name", r.keep)
	}
	return problems.Err()
}

func (k blobKind) remove(ctx context.Context, c *Client, removal blobRemoval, opts *ensure.Options) (ensure.Report, blob, error) {
	call := blobRemovalCall{kind: k, client: c, removal: removal}
	report, err := converge.Run(ctx, c.call(k.resourceKind(), removal.name), &call, opts)
	if removal.unusedVersions || len(call.chosen) == 0 {
		return report, blob{}, err
	}
	return report, call.chosen[0], err
}

type blobRemovalCall struct {
	kind    blobKind
	client  *Client
	removal blobRemoval

	chosen []blob // by the first plan, so that a secret or config that is created later stays
}

func (r *blobRemovalCall) Validate(problems *errs.Problems) {
	r.client.validate(problems, "client")
	problems.Include("", r.removal.Validate())
}

func (r *blobRemovalCall) Plan(ctx context.Context, _ converge.History) (plan converge.Plan, _ error) {
	blobs, err := r.kind.list(ctx, r.client, r.removal.name)
	if err != nil {
		return plan, err
	}
	versions := versionsOf(blobs, r.removal.name)
	targets := filter(blobs, func(b blob) bool { return b.name == r.removal.name })
	if r.removal.unusedVersions {
		targets, plan.Missing = r.olderThanKept(versions)
	} else if len(versions) > 0 {
		plan.Warnings = []string{"its versions stay; set UnusedVersions to remove them"}
	}
	if r.chosen == nil {
		r.chosen = targets
	}
	targets = filter(targets, func(b blob) bool { return slices.ContainsFunc(r.chosen, func(c blob) bool { return c.id == b.id }) })
	if len(targets) == 0 {
		return plan, nil
	}

	inUse, err := readUsage(ctx, r.client)
	if err != nil {
		return plan, err
	}
	var unused []blob
	for _, b := range targets {
		users := inUse.usersOf(func(spec engine.ServiceSpec) bool {
			return slices.Contains(r.kind.usedBy(ptr.Value(spec.TaskTemplate.ContainerSpec)), b.id)
		})
		if len(users) == 0 {
			plan.Steps, unused = append(plan.Steps, r.deletion(b)), append(unused, b)
		} else if !r.removal.unusedVersions {
			return plan, errInUse(users)
		}
	}
	plan.Predict = func(ctx context.Context) { predictBlobRemovals(ctx, r.client, unused) }
	return plan, nil
}

// olderThanKept leaves out the newer versions too, since another deploy may have just created them.
func (r *blobRemovalCall) olderThanKept(versions []blob) ([]blob, error) {
	keep := r.removal.keep
	if i := slices.IndexFunc(versions, func(b blob) bool { return b.name == keep }); i >= 0 {
		return versions[:i], nil
	}
	if keep != "" {
		return versions, errs.NotFound(r.kind.resourceKind(), keep, "set Keep to one of the versions of %s", r.removal.name)
	}
	return versions, nil
}

func (r *blobRemovalCall) deletion(b blob) converge.Step {
	return converge.Step{
		Name: "delete " + b.name, Action: ensure.Removed, Changes: []ensure.Change{{Path: r.kind.name + "s[" + b.name + "]", Action: ensure.Removed}},
		Write: func(ctx context.Context) converge.Outcome {
			outcome := r.client.api.RemoveBlob(ctx, r.kind.api, b.id)
			if dockerapi.MessageContains(outcome.Err, "is in use by") {
				return converge.Retry(retry.Conflict, errors.New("a service has begun to use "+b.name))
			}
			return outcome
		},
	}
}
