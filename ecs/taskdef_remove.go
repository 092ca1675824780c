package ecs

import (
	"cmp"
	"context"
	"math"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

// TaskDefinitionRemoval names one revision: by ARN, or by Family and Revision. A family alone is
// not enough, since each call would then remove another revision.
type TaskDefinitionRemoval struct {
	_ [0]func()

	// ARN is a revision's ARN, or "family:revision".
	ARN string

	Family   string
	Revision int
}

// RemoveTaskDefinition deregisters one revision and returns it. One that is missing or already
// deregistered is [ensure.Unchanged]. Services and tasks that use it keep running, but no service
// can be created on it or moved to it, and it cannot be made ACTIVE again.
func RemoveTaskDefinition(ctx context.Context, c *awsecs.Client, removal TaskDefinitionRemoval, opts *ensure.Options) (TaskDefinitionResult, error) {
	call := taskDefinitionRemovalCall{client: c, removal: removal}
	report, err := converge.Run(ctx, "ecs task definition "+shortName(removal.target()), &call, opts)
	return taskDefinitionResult(report, call.definition), err
}

func (r *TaskDefinitionRemoval) target() string {
	return cmp.Or(r.ARN, revisionRef{r.Family, r.Revision}.String())
}

type taskDefinitionRemovalCall struct {
	client  *awsecs.Client
	removal TaskDefinitionRemoval

	definition *types.TaskDefinition
}

func (t *taskDefinitionRemovalCall) Validate(context.Context) error {
	var faults fault.List
	validateClient(&faults, t.client)
	r := &t.removal
	ref, ok := parseRevisionRef(r.ARN)
	switch {
	case r.ARN == "":
		if !validName(r.Family) || r.Revision < 1 || r.Revision > math.MaxInt32 {
			faults.Addf("give an ARN, or a Family (%s) and a Revision of 1 or more", nameRule)
		}
	case !ok || ref.revision == 0:
		faults.Addf("ARN %q does not name a revision; it must end in family:revision", r.ARN)
	case ref != revisionRef{cmp.Or(r.Family, ref.family), cmp.Or(r.Revision, ref.revision)}:
		faults.Addf("ARN names %s, but Family and Revision name another; give one or the other", ref)
	}
	return faults.Err(ensure.ErrInvalid)
}

func (t *taskDefinitionRemovalCall) Plan(ctx context.Context) (converge.Plan, error) {
	live, err := describeRevision(ctx, t.client, t.removal.target())
	if err != nil {
		return converge.Plan{}, err
	}
	t.definition = ptr.Value(live).TaskDefinition
	if live == nil || !live.active() {
		return converge.Plan{}, nil
	}
	return converge.Plan{Steps: []converge.Step{{
		Name:    "DeregisterTaskDefinition",
		Action:  ensure.Removed,
		Changes: []ensure.Change{deactivation()},
		Write:   t.deregister,
	}}}, nil
}

func (t *taskDefinitionRemovalCall) deregister(ctx context.Context) error {
	output, err := write(ctx, t.client.DeregisterTaskDefinition,
		&awsecs.DeregisterTaskDefinitionInput{TaskDefinition: t.definition.TaskDefinitionArn})
	return keepReply(&t.definition, ptr.Value(output).TaskDefinition, err)
}

// deactivation is the change that removal makes: ECS keeps describing what it has removed.
func deactivation() ensure.Change {
	return ensure.Change{Path: "status", Action: ensure.Updated, Before: statusActive, After: statusInactive}
}
