package swarm

import (
	"context"
	"errors"
	"slices"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/old/retry"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

type blobRemoval struct {
	name           string
	unusedVersions bool
	keep           string
}

func (k blobKind) remove(ctx context.Context, c *Client, removal blobRemoval, opts *ensure.Options) (ensure.Report, blob, error) {
	call := blobRemovalCall{kind: k, client: c, removal: removal}
	report, err := converge.Run(ctx, k.resource(removal.name), &call, opts)
	if removal.unusedVersions || len(call.chosen) == 0 {
		return report, blob{}, err
	}
	return report, call.chosen[0], err
}

type blobRemovalCall struct {
	kind    blobKind
	client  *Client
	removal blobRemoval

	chosen []blob // at the first look, so that one made since is safe
}

func (r *blobRemovalCall) Validate(context.Context) error {
	var faults fault.List
	r.client.validate(&faults, "the client")
	validateBlobName(&faults, "Name", r.removal.name, maxBlobName)
	if keep := r.removal.keep; keep != "" && (!r.removal.unusedVersions || (blob{name: keep}).number(r.removal.name) == 0) {
		faults.Addf("Keep %q needs UnusedVersions, and must be a version of Name", keep)
	}
	return faults.Err(ensure.ErrInvalid)
}

func (r *blobRemovalCall) Plan(ctx context.Context) (plan converge.Plan, _ error) {
	blobs, err := r.kind.list(ctx, r.client, r.removal.name)
	if err != nil {
		return plan, err
	}
	versions := versionsOf(blobs, r.removal.name)
	doomed := where(blobs, func(b blob) bool { return b.name == r.removal.name })
	if r.removal.unusedVersions {
		doomed, plan.Missing = r.olderThanKept(versions)
	} else if len(versions) > 0 {
		plan.Warnings = []string{"its versions stay; set UnusedVersions to remove those"}
	}
	if r.chosen == nil {
		r.chosen = doomed
	}
	doomed = where(doomed, func(b blob) bool { return slices.ContainsFunc(r.chosen, func(c blob) bool { return c.id == b.id }) })
	if len(doomed) == 0 {
		return plan, nil
	}

	inUse, err := readUsage(ctx, r.client)
	if err != nil {
		return plan, err
	}
	for _, b := range doomed {
		users := inUse.usersOf(func(spec engine.ServiceSpec) bool {
			return slices.Contains(r.kind.usedBy(ptr.Value(spec.TaskTemplate.ContainerSpec)), b.id)
		})
		if len(users) == 0 {
			plan.Steps = append(plan.Steps, r.deletion(b))
		} else if !r.removal.unusedVersions {
			return plan, errInUse(users)
		}
	}
	return plan, nil
}

// olderThanKept spares the later versions too, since another deploy may have just made one.
func (r *blobRemovalCall) olderThanKept(versions []blob) ([]blob, error) {
	keep := r.removal.keep
	if i := slices.IndexFunc(versions, func(b blob) bool { return b.name == keep }); i >= 0 {
		return versions[:i], nil
	}
	if keep != "" {
		return versions, fault.New(ensure.ErrNotFound, "Keep names %s, which is not one of its versions", keep)
	}
	return versions, nil
}

func (r *blobRemovalCall) deletion(b blob) converge.Step {
	return converge.Step{
		Name: "delete " + b.name, Action: ensure.Removed, Changes: []ensure.Change{{Path: r.kind.name + "s[" + b.name + "]", Action: ensure.Removed}},
		Write: func(ctx context.Context) error {
			err := r.client.api.RemoveBlob(ctx, r.kind.api, b.id)
			if dockerapi.Says(err, "is in use by") {
				return retry.Because(retry.Conflict, errors.New("a service has begun to use it"))
			}
			return err
		},
	}
}
