package ecs_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func TestRegistrationSurvivesFaultsWithOneRevision(t *testing.T) {
	for name, fault := range map[string]ecstest.Fault{
		"lost reply":         {AfterActing: true},
		"500 after acting":   {Code: "ServerException", AfterActing: true},
		"lost request":       {Times: 2},
		"500 before acting":  {Code: "ServerException", Times: 4},
		"throttled":          {Code: "ThrottlingException", Times: 10},
		"429":                {Status: 429, Times: 3},
		"concurrent writers": {Code: "ClientException", Message: "Too many concurrent attempts to create a new revision", Times: 3},
	} {
		for _, lag := range []int{0, 2} {
			t.Run(fmt.Sprintf("%s, lag %d", name, lag), func(t *testing.T) {
				withECS(t, func(t *testing.T, f *fixture) {
					fault.Operation = "RegisterTaskDefinition"
					f.Inject(fault)
					f.Lag(lag)
					result := f.definition(web("a"))
					assert.Equal(t, ensure.Created, result.Action)
					assert.NotEmpty(t, result.Changes)
					assert.Empty(t, result.Warnings)

					list, err := f.client.ListTaskDefinitions(t.Context(), &awsecs.ListTaskDefinitionsInput{})
					require.NoError(t, err)
					assert.Equal(t, []string{result.ARN}, list.TaskDefinitionArns)
				})
			})
		}
	}
}

func TestRegistrationFailures(t *testing.T) {
	spec := web("a")
	spec.Containers[0].Environment = []types.KeyValuePair{{Name: new("PASSWORD"), Value: new("hunter2")}}
	for _, c := range []struct {
		fault  ecstest.Fault
		kind   error
		text   string
		writes int
	}{
		{ecstest.Fault{Code: "AccessDeniedException"}, nil, "AccessDenied", 1},
		{ecstest.Fault{Code: "ClientException", Message: "is not authorized to pass the role"}, nil, "not authorized", 1},
		{ecstest.Fault{Code: "ClientException", Message: "Invalid value hunter2"}, ensure.ErrInvalid, "Invalid value (sensitive)", 1},
		{ecstest.Fault{Code: "ClientException", Message: "Too many concurrent attempts"}, ensure.ErrConflict, "concurrent", 12},
		{ecstest.Fault{Code: "ThrottlingException"}, nil, "Throttling", 28},
		{ecstest.Fault{Code: "ServerException"}, nil, "ServerException", 5},
	} {
		withECS(t, func(t *testing.T, f *fixture) {
			c.fault.Operation, c.fault.Times = "RegisterTaskDefinition", -1
			f.Inject(c.fault)
			result, err := ecs.EnsureTaskDefinition(t.Context(), f.client, spec, nil)
			requireKind(t, err, c.kind, c.text)
			assert.Equal(t, ensure.Unchanged, result.Action)
			assert.Len(t, f.writes(), c.writes)
		})
	}
}

func TestCancelledRegistrationSaysThatItMayHaveLanded(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		ctx, cancel := context.WithCancel(t.Context())
		f.Inject(ecstest.Fault{Operation: "RegisterTaskDefinition", AfterActing: true})
		f.before("RegisterTaskDefinition", cancel)
		result, err := ecs.EnsureTaskDefinition(ctx, f.client, web("a"), nil)
		require.ErrorIs(t, err, context.Canceled)
		assert.Contains(t, result.Diff(), "may have taken effect")
		assert.Equal(t, ensure.Unchanged, f.definition(web("a")).Action)
	})
}

func TestWarnsWhenECSStoresSomethingElse(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.answer("RegisterTaskDefinition", `{"taskDefinition": {"status": "ACTIVE", "revision": 1,
			"containerDefinitions": [{"name": "web", "image": "a", "portMappings": [{"containerPort": 80}]}]}}`)
		warnings := f.definition(web("a")).Warnings
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], "did not store memory")
	})
}

func TestManyFamiliesUnderThrottling(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.Throttle()
		var group sync.WaitGroup
		for i := range 100 {
			group.Go(func() {
				spec := web("a")
				spec.Family = "family" + strconv.Itoa(i)
				result, err := ecs.EnsureTaskDefinition(f.Context(), f.client, spec, nil)
				if assert.NoError(t, err) {
					assert.Equal(t, 1, result.Revision)
				}
			})
		}
		group.Wait()
		assert.Greater(t, len(f.writes()), 100, "some were throttled")
	})
}

func TestUnknownIsNeverAbsent(t *testing.T) {
	for name, spoil := range map[string]func(*fixture){
		"denied":      func(f *fixture) { f.Inject(ecstest.Fault{Code: "AccessDeniedException", Times: -1}) },
		"throttled":   func(f *fixture) { f.Inject(ecstest.Fault{Code: "ThrottlingException", Times: -1}) },
		"dropped":     func(f *fixture) { f.Inject(ecstest.Fault{Times: -1}) },
		"other fault": func(f *fixture) { f.Inject(ecstest.Fault{Code: "ClientException", Message: "Odd.", Times: -1}) },
		"empty reply": func(f *fixture) { f.intercept = func(string) string { return "{}" } },
		"failure":     func(f *fixture) { f.intercept = func(string) string { return `{"failures": [{"reason": "ODD"}]}` } },
	} {
		t.Run(name, func(t *testing.T) {
			withECS(t, func(t *testing.T, f *fixture) {
				spoil(f)
				refused(f, ecs.EnsureTaskDefinition, web("a"), nil)
				refused(f, ecs.EnsureService, webService(t, "taskDefinition: web"), nil)
				f.refuses(func(opts *ensure.Options) error {
					_, err := ecs.RemoveTaskDefinition(f.Context(), f.client, ecs.TaskDefinitionRemoval{ARN: "web:1"}, opts)
					return err
				}, nil)
				f.refuses(func(opts *ensure.Options) error {
					_, err := ecs.RemoveService(f.Context(), f.client, ecs.ServiceRemoval{Name: "web"}, opts)
					return err
				}, nil)
			})
		})
	}
}
