package scaling_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/scaling"
)

func TestABatchDoesWhatItPlanned(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		scale := func(name, settings string) batch.Call {
			spec := web(t, settings)
			spec.Cluster = "prod"
			return batch.New(name, scaling.Ensure, f.client, spec)
		}
		calls := []batch.Call{
			batch.New("cluster", ecs.EnsureCluster, f.ecs, ecs.ClusterSpec{Name: "prod"}),
			batch.New("service", ecs.EnsureService, f.ecs, ecs.ServiceSpec{Cluster: "prod", Name: "web", TaskDefinition: "web"}).After("cluster"),
			scale("target", everything).After("service"),
			scale("policies", "policies: ["+with(cpu, "scaleInCooldown: 60")+"], tags: {team: b}").After("target"),
			scale("actions", "actions: [], suspended: {dynamicScalingInSuspended: true}").After("target"),
			batch.New("remove", scaling.Remove, f.client, scaling.Removal{Cluster: "prod", Service: "web"}).After("policies", "actions"),
			scale("again", "min: 1, max: 2").After("remove"),
			scale("refill", everything).After("again"),
		}
		plan, err := batch.Run(t.Context(), calls, &batch.Options{DryRun: true, Parallelism: 1})
		require.NoError(t, err)
		done, err := batch.Run(t.Context(), calls, &batch.Options{Parallelism: 1})
		require.NoError(t, err)
		for i := 2; i < len(calls); i++ {
			planned := plan.Outcomes[i].Report
			planned.DryRun = false
			assert.True(t, planned.Changed(), plan.Outcomes[i].Name)
			assert.Equal(t, done.Outcomes[i].Report, planned, plan.Outcomes[i].Name)
		}
	})
}

func TestAPlanIsForOneRegion(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		elsewhere := applicationautoscaling.New(f.client.Options(), func(o *applicationautoscaling.Options) { o.Region = "eu-west-1" })
		plan, err := batch.Run(t.Context(), []batch.Call{
			batch.New("here", scaling.Ensure, f.client, web(t, everything)),
			batch.New("there", scaling.Ensure, elsewhere, web(t, everything)).After("here"),
		}, &batch.Options{DryRun: true})
		require.NoError(t, err)
		assert.Equal(t, ensure.Created, plan.Outcomes[1].Report.Action)
	})
}
