package ecs

import (
	"context"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
)

// subject describes a call to the engine. ECS has low rate limits and no versions, and its reads can lag behind its writes.
func subject(kind, name string) converge.Call {
	return converge.Call{Kind: kind, Name: name, SlowPolls: true, StaleReads: true}
}

func serviceSubject(cluster, name string) converge.Call {
	return subject(ecsapi.ServiceKind, ecsapi.ServiceName(cluster, name))
}

// waitFirst returns the plan with its steps put off until the wait is over. The wait may be the zero value.
func waitFirst(wait converge.Progress, plan converge.Plan) converge.Plan {
	if wait.Pending() {
		plan.Wait, plan.Later, plan.Steps = wait, plan.Steps, nil
	}
	return plan
}

// confirmIf counts a write with an unclear outcome as made only while its resource still exists. Otherwise
// a step would count as made when it has merely dropped out of the plan, together with the resource.
func confirmIf(steps []converge.Step, stillExists func() bool) {
	for i := range steps {
		steps[i].Confirm = stillExists
	}
}

// deactivation is the change that a removal makes, since ECS keeps describing what it has removed.
func deactivation() ensure.Change {
	return ensure.Change{Path: "status", Action: ensure.Updated, Before: ecsapi.Active, After: ecsapi.Inactive}
}

// withheld returns the Step.Withheld of a step that turns the first value into the second.
func withheld[T any](rules diff.Rules, before, after T) any {
	return []any{diff.Secrets(rules, before), diff.Secrets(rules, after)}
}

// inspect is the frame of a function that only reads. problems holds the problems of its arguments.
func inspect[T any](
	ctx context.Context, c *awsecs.Client, call converge.Call, problems *errs.Problems, read func(context.Context, *ecsapi.Client) (T, error),
) (T, error) {
	ctx, client := ecsapi.Open(ctx, c)
	defer client.Close()
	validateClient(problems, client)
	var facts, none T
	if err := converge.Inspect(ctx, call, problems.Err(), func(ctx context.Context) (err error) {
		facts, err = read(ctx, client)
		return err
	}); err != nil {
		return none, err
	}
	return facts, nil
}
