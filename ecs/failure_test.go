package ecs_test

import (
	"bytes"
	"context"
	"log/slog"
	"testing"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

func TestNewRoleIsRetriedForAWhile(t *testing.T) {
	for _, operation := range []string{"RegisterTaskDefinition", "CreateService"} {
		denial := ecstest.Fault{
			Operation: operation, Times: -1, Code: "AccessDeniedException",
			Message: "User: ci is not authorized to perform: iam:PassRole on resource: arn:aws:iam::123456789012:role/app",
		}
		withECS(t, func(t *testing.T, f *fixture) {
			f.Inject(denial)
			start := time.Now()
			_, err := ecs.Deploy(t.Context(), f.client, release("good"), nil)
			requireKind(t, err, nil, "iam:PassRole", "the role may be new")
			assert.WithinRange(t, time.Now(), start.Add(15*time.Second), start.Add(26*time.Second), "on the fake clock")

			var log bytes.Buffer
			time.AfterFunc(14*time.Second, f.ClearFaults)
			_, err = ecs.Deploy(t.Context(), f.client, release("good"), &ensure.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
			require.NoError(t, err)
			assert.Contains(t, log.String(), "the role may be new")
		})
	}
}

func TestSpecIsBlamedOnlyWhenECSBlamesIt(t *testing.T) {
	for message, kind := range map[string]error{
		"Your account is being verified.":                  nil,
		"The request cannot be served. You must try again": nil,
		"":                                     nil,
		"Invalid setting for container 'web'.": ensure.ErrInvalid,
		"Container.name should not be null or empty": ensure.ErrInvalid,
		"Fargate only supports network mode awsvpc":  ensure.ErrInvalid,
	} {
		withECS(t, func(t *testing.T, f *fixture) {
			f.Inject(ecstest.Fault{Operation: "RegisterTaskDefinition", Code: "ClientException", Message: message})
			_, err := ecs.EnsureTaskDefinition(t.Context(), f.client, web("a"), nil)
			requireKind(t, err, kind, message)
			require.ErrorAs(t, err, new(*types.ClientException))
		})
	}
}

func TestPassingRefusalsAreRetried(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.Inject(ecstest.Fault{Operation: "PutClusterCapacityProviders", Times: 3, Code: "ClientException", Message: "Cluster was not ACTIVE."})
		assert.True(t, f.cluster(ecs.ClusterSpec{Name: "default", CapacityProviders: []string{"FARGATE"}}).Changed())

		f.service(webService(t, onEC2))
		f.Inject(ecstest.Fault{Operation: "DeleteService", Times: 3, Code: "DependencyViolation", Message: "The resource has a dependent object."})
		assert.NoError(t, bound(f, ecs.RemoveService, ecs.ServiceRemoval{Name: "web", Force: true})())
	})
}

func TestRefusalsOfTheLiveStateBlameNeitherTheSpecNorARival(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.service(webService(t, onFargate))
		f.Inject(ecstest.Fault{Operation: "UpdateService", Times: -1, Code: "ClientException", Message: "TaskDefinition is inactive"})
		for _, call := range []func() error{
			bound(f, ecs.RestartService, ecs.ServiceRestart{Name: "web"}),
			bound(f, ecs.EnsureService, webService(t, "networkConfiguration: {subnets: [c]}")),
		} {
			f.ResetCalls()
			err := call()
			requireKind(t, err, ensure.ErrRefused, "has been deregistered")
			require.ErrorAs(t, err, new(*types.ClientException))
			assert.Len(t, f.writes(), 1)
		}

		f.Inject(ecstest.Fault{Operation: "DeleteService", Code: "InvalidParameterException", Message: "Please use DeleteExpressGatewayService."})
		requireKind(t, bound(f, ecs.RemoveService, ecs.ServiceRemoval{Name: "web", Force: true})(), ensure.ErrRefused, "Express")
	})
}

func TestNoPartOfASecretIsQuoted(t *testing.T) {
	const quote = "cannot reach hunter2.example, or parse s3cr3t-tok"
	spec := release("bad")
	spec.TaskDefinition.Containers[0].Environment = []types.KeyValuePair{{Name: new("URL"), Value: new("https://hunter2.example/a")}}
	spec.Service.ServiceConnectConfiguration = &types.ServiceConnectConfiguration{
		Enabled: true, LogConfiguration: &types.LogConfiguration{LogDriver: "splunk", Options: map[string]string{"splunk-token": "s3cr3t-token"}},
	}
	withECS(t, func(t *testing.T, f *fixture) {
		f.Inject(ecstest.Fault{Operation: "RegisterTaskDefinition", Code: "ClientException", Message: "Invalid host hunter2.example."})
		f.failsToDeploy(spec, ensure.ErrInvalid, "Invalid host (sensitive).")

		f.SetRollout(ecstest.Rollout{Outcome: ecstest.Fail, StoppedReason: quote})
		f.failsToDeploy(spec, ensure.ErrRolloutFailed, "cannot reach (sensitive), or parse (sensitive)")

		f.answer("DescribeServices", `{"services": [{"status": "ACTIVE", "events": [{"message": "event: hunter2.example"}], "deployments": [
			{"id": "d", "status": "PRIMARY", "taskDefinition": "web:1", "rolloutState": "FAILED", "rolloutStateReason": "reason: hunter2.example"}]}]}`)
		_, err := ecs.WaitForService(t.Context(), f.client, ecs.ServiceWait{Name: "web"}, nil)
		requireKind(t, err, ensure.ErrRolloutFailed, "reason: (sensitive)", "event: (sensitive)")
	})
}

// waits has, for each wait, a function that sets the scene and returns the call and what ends the wait.
var waits = map[string]func(*fixture) (call func() error, end func()){
	"WaitForService": func(f *fixture) (func() error, func()) {
		f.SetRollout(ecstest.Rollout{Outcome: ecstest.Hang})
		f.service(webService(f, onEC2))
		return bound(f, ecs.WaitForService, ecs.ServiceWait{Name: "web"}), func() { f.SetRollout(ecstest.Rollout{}) }
	},
	"Deploy": func(f *fixture) (func() error, func()) {
		f.SetRollout(ecstest.Rollout{Outcome: ecstest.Hang})
		return bound(f, ecs.Deploy, release("good")), func() { f.SetRollout(ecstest.Rollout{}) }
	},
	"EnsureService while one is DRAINING": func(f *fixture) (func() error, func()) {
		return bound(f, ecs.EnsureService, webService(f, onEC2)), f.answerUntil("DescribeServices", `{"services": [{"status": "DRAINING"}]}`)
	},
	"Deploy while a service is DRAINING": func(f *fixture) (func() error, func()) {
		return bound(f, ecs.Deploy, release("good")), f.answerUntil("DescribeServices", `{"services": [{"status": "DRAINING"}]}`)
	},
	"EnsureCluster while one is DEPROVISIONING": func(f *fixture) (func() error, func()) {
		return bound(f, ecs.EnsureCluster, ecs.ClusterSpec{Name: "prod"}), f.answerUntil("DescribeClusters", `{"clusters": [{"status": "DEPROVISIONING"}]}`)
	},
	"EnsureCluster for a new cluster": func(f *fixture) (func() error, func()) {
		f.answer("CreateCluster", `{"cluster": {"status": "PROVISIONING"}}`)
		return bound(f, ecs.EnsureCluster, ecs.ClusterSpec{Name: "prod"}), func() {
			f.answer("DescribeClusters", `{"clusters": [{"status": "ACTIVE"}]}`)
		}
	},
	"RemoveCluster": func(f *fixture) (func() error, func()) {
		task := f.runTask("web:1")
		_, err := f.client.StopTask(f.Context(), &awsecs.StopTaskInput{Task: task})
		require.NoError(f, err)
		return bound(f, ecs.RemoveCluster, ecs.ClusterRemoval{Name: "default"}), func() {
			_, err := f.client.DescribeTasks(f.Context(), &awsecs.DescribeTasksInput{Tasks: []string{*task}})
			assert.NoError(f, err)
		}
	},
}

func bound[Spec, Result any](f *fixture, call func(context.Context, *awsecs.Client, Spec, *ensure.Options) (Result, error), spec Spec) func() error {
	return func() error {
		_, err := call(f.Context(), f.client, spec, nil)
		return err
	}
}

// answerUntil replaces the replies to one operation for a second, and returns a function that ends that sooner.
func (f *fixture) answerUntil(operation, reply string) (end func()) {
	until := time.Now().Add(time.Second)
	f.intercept = func(current string) string {
		if current == operation && time.Now().Before(until) {
			return reply
		}
		return ""
	}
	return func() { f.intercept = nil }
}

// outage makes all requests fail from a second into the call, and runs end once it has lasted.
func (f *fixture) outage(failure ecstest.Fault, lasts time.Duration, end func()) {
	failure.Times = -1
	scene, start := f.intercept, time.Now().Add(time.Second)
	var begun bool
	f.intercept = func(operation string) string {
		switch now := time.Now(); {
		case now.After(start.Add(lasts)):
			f.ClearFaults()
			f.intercept = nil
			if end(); f.intercept != nil {
				return f.intercept(operation)
			}
		case !now.Before(start) && !begun:
			begun = true
			f.Inject(failure)
		case !begun && scene != nil:
			return scene(operation)
		}
		return ""
	}
}

func TestWaitsOutlastAnOutage(t *testing.T) {
	for name, scene := range waits {
		for outage, c := range map[string]struct {
			failure ecstest.Fault
			lasts   time.Duration
			ends    string // the error, if there is one
		}{
			"no connection":    {lasts: 5 * time.Minute},
			"503":              {failure: ecstest.Fault{Status: 503}, lasts: 5 * time.Minute},
			"a brief denial":   {failure: ecstest.Fault{Code: "AccessDeniedException"}, lasts: 10 * time.Second},
			"a lasting denial": {ecstest.Fault{Code: "AccessDeniedException"}, 5 * time.Minute, "AccessDenied"},
			"no end":           {lasts: time.Hour, ends: "deadline exceeded"},
		} {
			t.Run(name+", "+outage, func(t *testing.T) {
				withDefinitions(t, func(t *testing.T, f *fixture) {
					call, end := scene(f)
					f.outage(c.failure, c.lasts, end)
					start := time.Now()
					if err := call(); c.ends != "" {
						requireKind(t, err, nil, c.ends)
					} else {
						require.NoError(t, err)
						assert.Greater(t, time.Since(start), c.lasts, "on the fake clock")
					}
				})
			})
		}
	}
}

func TestWaitThatIsNeverLetInFailsPromptly(t *testing.T) {
	for name, scene := range waits {
		for _, failure := range []ecstest.Fault{{Times: -1}, {Times: -1, Code: "AccessDeniedException"}} {
			withDefinitions(t, func(t *testing.T, f *fixture) {
				call, _ := scene(f)
				f.intercept = nil
				f.Inject(failure)
				start := time.Now()
				requireKind(t, call(), nil)
				assert.Less(t, time.Since(start), time.Second, "%s, on the fake clock", name)
			})
		}
	}
}

func TestRollbackOutlastsAnOutage(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.SetRollout(ecstest.Rollout{Image: "bad", Outcome: ecstest.Fail})
		f.before("ListTasks", func() {
			f.Inject(ecstest.Fault{Times: -1})
			time.AfterFunc(time.Minute, f.ClearFaults)
		})
		assert.True(t, f.failsToDeploy(guarded("bad"), ensure.ErrRolloutFailed, "rolled back to web:1").Recovered)
	})
}

func TestClusterThatIsBrieflyNotFoundDoesNotEndARollout(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		f.after("UpdateService", func() { f.Inject(ecstest.Fault{Code: "ClusterNotFoundException", Times: 3}) })
		assert.Equal(t, 2, f.deploy(release("better")).Revision)
	})
}
