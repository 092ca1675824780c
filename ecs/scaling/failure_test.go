package scaling_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/ecs/scaling"
)

func TestTheTargetGoesWithItsService(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		f.ensure(everything)
		_, err := ecs.RemoveService(t.Context(), f.ecs, ecs.ServiceRemoval{Name: "web", Force: true}, nil)
		require.NoError(t, err)
		assert.False(t, f.remove().Changed())

		started := time.Now()
		result, err := scaling.Ensure(t.Context(), f.client, web(t, everything), nil)
		requireKind(t, err, ensure.ErrNotFound)
		var missing *ensure.NotFoundError
		require.ErrorAs(t, err, &missing)
		assert.Equal(t, "ecs service default/web", missing.Kind+" "+missing.Name)
		assert.False(t, result.Changed())
		assert.Less(t, time.Since(started), time.Minute)

		_, err = ecs.EnsureService(t.Context(), f.ecs, ecs.ServiceSpec{Name: "web", TaskDefinition: "web"}, nil)
		require.NoError(t, err)
		assert.Equal(t, ensure.Created, f.ensure(everything).Action)
	})
}

func TestFailuresThatPassAreRetried(t *testing.T) {
	const put = "PutScalingPolicy"
	for _, fault := range []ecstest.Fault{
		{Operation: register, Code: "ValidationException", Message: "ECS service doesn't exist: service/default/web"},
		{Operation: register, Code: "ValidationException", Message: "Unable to assume IAM role: AWSServiceRole"},
		{Operation: register, Code: "ConcurrentUpdateException"},
		{Operation: register, Code: "ConcurrentUpdateException", Status: http.StatusInternalServerError},
		{Operation: readTarget, Code: "ConcurrentUpdateException"},
		{Operation: readTarget, Code: "ThrottlingException"},
		{Operation: put, Code: "ThrottlingException"},
		{Operation: put, Code: "ObjectNotFoundException"},
		{Operation: put, Code: "FailedResourceAccessException"},
		{Operation: readPolicies, Code: "FailedResourceAccessException"},
		{Operation: readTags, Code: "ResourceNotFoundException"},
	} {
		t.Run(fault.Operation+" "+fault.Code, func(t *testing.T) {
			withService(t, func(t *testing.T, f *fixture) {
				fault.Times = 8
				f.Inject(fault)
				assert.Equal(t, ensure.Created, f.apply(everything).Action)
				assert.False(t, f.apply(everything).Changed())
			})
		})
	}
}

func TestFailuresThatLast(t *testing.T) {
	for _, c := range []struct {
		code, message string
		kind          error
		writes        int
	}{
		{"LimitExceededException", "Too many targets", ensure.ErrRefused, 1},
		{"TooManyTagsException", "Too many tags", ensure.ErrRefused, 1},
		{"ValidationException", "Unsupported resource", ensure.ErrInvalid, 1},
		{"ValidationException", "User is missing the following permissions: ecs:UpdateService", nil, 1},
		{"AccessDeniedException", "No", nil, 1},
		{"ConcurrentUpdateException", "An update is pending", ensure.ErrConflict, 12},
	} {
		t.Run(c.message, func(t *testing.T) {
			withService(t, func(t *testing.T, f *fixture) {
				f.Inject(ecstest.Fault{Operation: register, Code: c.code, Message: c.message, Times: -1})
				requests := f.requests(func() {
					_, err := scaling.Ensure(t.Context(), f.client, web(t, everything), nil)
					requireKind(t, err, c.kind, c.message)
				})
				assert.Len(t, requests, 2*c.writes, "a read and a write for each attempt")
			})
		})
	}
}

func TestAFailedReadIsNoExport(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		f.apply(everything)
		for _, operation := range []string{readTarget, readPolicies, readActions, readTags} {
			f.answer(operation, "{}")
			spec, err := scaling.Export(t.Context(), f.client, "", "web")
			requireKind(t, err, nil, "incomplete")
			assert.Zero(t, spec)
		}
	})
}

func TestANewTargetIsAwaited(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		f.Lag(5)
		assert.Len(t, f.ensure(everything).Warnings, 1)

		f.remove()
		f.Lag(1000)
		started := time.Now()
		assert.Contains(t, f.apply(everything).Diff(), "does not show it after 2 minutes")
		assert.InDelta(t, 2*time.Minute, time.Since(started), float64(10*time.Second))
	})
}

func TestALostRegistrationThatReadsDoNotShowYet(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		f.Lag(14)
		f.Inject(ecstest.Fault{Operation: register, AfterActing: true})
		result := f.apply(everything)
		assert.Equal(t, ensure.Created, result.Action)
		assert.NotEmpty(t, result.ARN)
		assert.False(t, f.apply(everything).Changed())
	})
}

func TestARemovalIsAwaited(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		linger := func(arn string, reads int) {
			f.intercept = func(operation string) string {
				if operation != readTarget || reads == 0 {
					return ""
				}
				reads--
				return `{"ScalableTargets": [{"MinCapacity": 1, "MaxCapacity": 4, "ScalableTargetARN": "` + arn + `"}]}`
			}
		}
		linger(f.apply(everything).ARN, 5)
		assert.Empty(t, f.remove().Warnings)
		created := f.apply(everything)
		assert.Equal(t, ensure.Created, created.Action)

		linger(created.ARN, -1)
		assert.Contains(t, f.remove().Diff(), "still shows the target after 5 minutes")
	})
}

func TestARivalThatCrossesTheBounds(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		f.apply("min: 1, max: 8")
		f.before(register, func() { f.setBounds(1, 2) })
		_, err := scaling.Ensure(t.Context(), f.client, web(t, "min: 4"), nil)
		requireKind(t, err, ensure.ErrRefused, "min would be 4 and max 2")
	})
}
