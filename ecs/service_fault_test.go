package ecs_test

import (
	"bytes"
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func TestStaleReadAfterCreation(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.Lag(3)
		created := f.service(webService(t, onEC2))
		assert.Equal(t, "ACTIVE", *created.Service.Status)

		again := f.service(webService(t, onEC2))
		assert.Equal(t, ensure.Unchanged, again.Action)
		assert.Equal(t, created.ARN, again.ARN)
	})
}

func TestServiceOnARevisionRegisteredJustNow(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.Lag(2)
		f.definition(web("a"))
		f.Inject(ecstest.Fault{Operation: "DescribeServices", Code: "ClusterNotFoundException"})
		assert.Equal(t, ensure.Created, f.service(webService(t, onEC2)).Action)
	})
}

func TestStaleReadDoesNotOutrankTheReply(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.service(webService(t, onEC2))
		f.Lag(1)
		f.Inject(ecstest.Fault{Operation: "TagResource", Code: "ServerException"})
		assert.EqualValues(t, 5, f.service(webService(t, "desiredCount: 5, tags: {a: b}")).Service.DesiredCount)
	})
}

func TestRefusalDoesNotQuoteHookDetails(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.Inject(ecstest.Fault{Operation: "CreateService", Code: "InvalidParameterException", Message: "bad hunter2"})
		spec := webService(t, onEC2+"deploymentConfiguration: {lifecycleHooks: [{hookDetails: {key: hunter2}}]}")
		_, err := ecs.EnsureService(t.Context(), f.client, spec, nil)
		requireKind(t, err, ensure.ErrInvalid, "bad (sensitive)")
	})
}

func TestCreationWaitsOutDraining(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		spec := webService(t, onEC2)
		remove := func() {
			_, err := ecs.RemoveService(t.Context(), f.client, ecs.ServiceRemoval{Name: "web", Force: true}, nil)
			require.NoError(t, err)
		}
		f.service(spec)
		remove()
		plan, err := ecs.EnsureService(t.Context(), f.client, spec, dryRun)
		require.NoError(t, err)
		assert.Contains(t, plan.Diff(), "still DRAINING")

		var log bytes.Buffer
		f.ResetCalls()
		result, err := ecs.EnsureService(t.Context(), f.client, spec, &ensure.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		require.NoError(t, err)
		assert.Equal(t, ensure.Created, result.Action)
		assert.Equal(t, plan.Changes, result.Changes)
		assert.Len(t, f.writes(), 1)
		assert.Contains(t, log.String(), "still DRAINING")

		f.answer("DescribeServices", `{"services": [{"status": "DRAINING"}]}`)
		start := time.Now()
		_, err = ecs.EnsureService(f.Context(), f.client, spec, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "still DRAINING")
		assert.Equal(t, 10*time.Minute, time.Since(start).Truncate(time.Minute))
	})
}

func TestServiceWritesAreRetried(t *testing.T) {
	const invalid = "InvalidParameterException"
	for _, fault := range []ecstest.Fault{
		{Operation: "CreateService", Code: "ClusterNotFoundException", Times: 3},
		{Operation: "CreateService", Code: invalid, Message: "Unable to assume the service linked role.", Times: 3},
		{Operation: "CreateService", Code: invalid, Message: "The target group does not have an associated load balancer.", Times: 3},
		{Operation: "CreateService", Code: invalid, Message: "Unable to Start a service that is still Draining.", Times: 3},
		{Operation: "UpdateService", Code: invalid, Message: "Please verify that the ECS service role being passed has the proper permissions.", Times: 3},
		{Operation: "DeleteService", Code: invalid, Message: "The service cannot be stopped while deployments are active.", Times: 3},
		{Operation: "CreateService", AfterActing: true},
		{Operation: "UpdateService", AfterActing: true},
		{Operation: "TagResource", AfterActing: true},
		{Operation: "DeleteService", AfterActing: true},
	} {
		withDefinitions(t, func(t *testing.T, f *fixture) {
			f.Inject(fault)
			f.ResetCalls()
			assert.Equal(t, ensure.Created, f.service(webService(t, onEC2)).Action, fault)
			assert.Equal(t, []string{"~ desiredCount: 1 -> 0", `+ tags[a]: "b"`},
				changes(f.service(webService(t, "desiredCount: 0, tags: {a: b}")).Report), fault)
			removed, err := ecs.RemoveService(t.Context(), f.client, ecs.ServiceRemoval{Name: "web"}, nil)
			require.NoError(t, err)
			assert.Equal(t, ensure.Removed, removed.Action, fault)
			assert.Len(t, f.writes(), 4+fault.Times, fault)
		})
	}
}

func TestRepeatedCreationKeepsItsToken(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.Lag(1)
		f.ResetCalls()
		f.Inject(ecstest.Fault{Operation: "CreateService", AfterActing: true})
		assert.Equal(t, ensure.Created, f.service(webService(t, onEC2)).Action)
		writes := f.writes()
		require.Len(t, writes, 2)
		assert.Contains(t, string(writes[0].Input), "clientToken")
		assert.JSONEq(t, string(writes[0].Input), string(writes[1].Input))
	})
}

func TestServiceRaces(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.before("CreateService", func() { f.service(webService(t, onEC2+"desiredCount: 5")) })
		assert.Equal(t, []string{"~ desiredCount: 5 -> 0"}, changes(f.service(webService(t, onEC2+"desiredCount: 0")).Report))

		f.before("DeleteService", func() { f.service(webService(t, "desiredCount: 1")) })
		_, err := ecs.RemoveService(t.Context(), f.client, ecs.ServiceRemoval{Name: "web"}, nil)
		requireKind(t, err, ensure.ErrRefused, "1 desired")

		f.before("UpdateService", func() {
			_, err := ecs.RemoveService(t.Context(), f.client, ecs.ServiceRemoval{Name: "web", Force: true}, nil)
			require.NoError(t, err)
		})
		assert.Equal(t, ensure.Created, f.service(webService(t, onEC2+"desiredCount: 2")).Action)
	})
}

func TestFailedTaggingStillReportsTheUpdate(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.service(webService(t, onEC2))
		f.Inject(ecstest.Fault{Operation: "TagResource", Code: "AccessDeniedException"})
		result, err := ecs.EnsureService(t.Context(), f.client, webService(t, "desiredCount: 2, tags: {a: b}"), nil)
		requireKind(t, err, nil, "ecs service default/web", "AccessDenied")
		assert.Equal(t, []string{"~ desiredCount: 1 -> 2"}, changes(result.Report))
	})
}
