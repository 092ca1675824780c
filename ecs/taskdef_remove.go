package ecs

import (
	"cmp"
	"context"
	"math"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// TaskDefinitionRemoval names one revision: by ARN, or by Family and Revision. A family alone is
// not enough, since each call would then remove another revision.
type TaskDefinitionRemoval struct {
	_ [0]func()

	// ARN is a revision's ARN, or "family:revision".
	ARN string

	// Family and Revision name the revision if ARN is empty.
	Family   string
	Revision int
}

// Validate returns an [*ensure.InvalidError] with every problem of the removal, or nil. It sends no request.
func (r TaskDefinitionRemoval) Validate() error {
	var problems errs.Problems
	switch ref, ok := ecsapi.ParseRevisionRef(r.ARN); {
	case r.ARN == "":
		if !ecsapi.ValidName(r.Family) {
			problems.Add("family", "%q is not %s; set ARN, or Family and Revision", r.Family, ecsapi.NameRule)
		}
		if r.Revision < 1 || r.Revision > math.MaxInt32 {
			problems.Add("revision", "%d is not a revision's number; set ARN, or Family and a Revision of 1 or more", r.Revision)
		}
	case !ok || ref.Revision == 0:
		problems.Add("arn", "%q does not name a revision; it must end in family:revision", r.ARN)
	case cmp.Or(r.Family, ref.Family) != ref.Family || cmp.Or(r.Revision, ref.Revision) != ref.Revision:
		problems.Add("arn", "names %s, but Family and Revision name another; set either ARN or those two", ref)
	}
	return problems.Err()
}

// RemoveTaskDefinition deregisters one revision and returns it. A revision that is missing or already
// deregistered is [ensure.Unchanged]. Services and tasks that use the revision keep running, but no service
// can be created on it or moved to it, and it cannot be made ACTIVE again.
func RemoveTaskDefinition(ctx context.Context, c *awsecs.Client, removal TaskDefinitionRemoval, opts *ensure.Options) (TaskDefinitionResult, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	call := taskDefinitionRemovalCall{client: client, removal: removal}
	report, err := converge.Run(ctx, subject(ecsapi.TaskDefinitionKind, ecsapi.ShortName(removal.target())), &call, opts)
	return taskDefinitionResult(report, call.revision), err
}

func (r TaskDefinitionRemoval) target() string {
	return cmp.Or(r.ARN, ecsapi.RevisionName(r.Family, r.Revision))
}

type taskDefinitionRemovalCall struct {
	client  *ecsapi.Client
	removal TaskDefinitionRemoval

	revision *revision // as last read or written
}

func (t *taskDefinitionRemovalCall) Validate(problems *errs.Problems) {
	validateClient(problems, t.client)
	problems.Include("", t.removal.Validate())
}

func (t *taskDefinitionRemovalCall) Plan(ctx context.Context, _ converge.History) (converge.Plan, error) {
	live, err := t.client.DescribeRevision(ctx, t.removal.target())
	if err != nil {
		return converge.Plan{}, err
	}
	if t.revision = live; !live.Active() {
		return converge.Plan{}, nil
	}
	return converge.Plan{
		Steps: []converge.Step{{Name: "DeregisterTaskDefinition", Action: ensure.Removed, Changes: []ensure.Change{deactivation()}, Write: t.write}},
		Predict: func(ctx context.Context) {
			t.client.PlanRevisionStatus(ctx, ptr.Value(live.Family), live.Number(), types.TaskDefinitionStatusInactive)
		},
	}, nil
}

func (t *taskDefinitionRemovalCall) write(ctx context.Context) converge.Outcome {
	input := &awsecs.DeregisterTaskDefinitionInput{TaskDefinition: t.revision.TaskDefinitionArn}
	output, outcome := ecsapi.Write(ctx, t.client.DeregisterTaskDefinition, input)
	return awsapi.Keep(&t.revision.TaskDefinition, ptr.Value(output).TaskDefinition, outcome)
}
