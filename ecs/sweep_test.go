package ecs_test

import (
	"context"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/internal/testbed/contract"
)

// world is an ECS with a second client, which is behind the proxy.
type world struct {
	*fixture
	proxied   *awsecs.Client
	transport *http.Transport
}

func newWorld(f *fixture, proxy *contract.Proxy, server http.Handler) world {
	dial := proxy.Dialer(contract.Restartable{Handler: server, Stopping: refusing(http.StatusServiceUnavailable), Starting: refusing(http.StatusForbidden)})
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }}
	return world{f, awsecs.New(f.client.Options(), func(o *awsecs.Options) { o.HTTPClient = &http.Client{Transport: transport} }), transport}
}

func refusing(status int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

func (w world) Close() { w.transport.CloseIdleConnections() }

func (w world) State() string {
	ctx := w.Context()
	clusters, err := w.client.DescribeClusters(ctx, &awsecs.DescribeClustersInput{Clusters: []string{"prod"}, Include: types.ClusterField("").Values()})
	require.NoError(w, err)
	// What a deleted cluster or service last held does not matter.
	services := slices.DeleteFunc(w.settledService(), func(s types.Service) bool { return *s.Status == "INACTIVE" })
	state := []any{slices.DeleteFunc(clusters.Clusters, func(c types.Cluster) bool { return *c.Status == "INACTIVE" }), services}
	for revision := 1; ; revision++ {
		definition, err := w.client.DescribeTaskDefinition(ctx, &awsecs.DescribeTaskDefinitionInput{
			TaskDefinition: new("web:" + strconv.Itoa(revision)), Include: []types.TaskDefinitionField{"TAGS"},
		})
		if err != nil {
			require.ErrorAs(w, err, new(*types.ClientException))
			break
		}
		for i, tag := range definition.Tags {
			if strings.HasPrefix(*tag.Key, "ensure:") {
				definition.Tags[i].Value = nil // it holds a time
			}
		}
		state = append(state, []any{definition.TaskDefinition, definition.Tags})
	}
	if w.Server != nil {
		state = append(state, len(w.tasks()), slices.ContainsFunc(services, w.isPaused))
	}
	return contract.Snapshot(w.T, state, "Id", "CurrentServiceRevisions", "CurrentServiceDeployment", "RolloutStateReason", "Events",
		"CreatedAt", "UpdatedAt", "RegisteredAt", "DeregisteredAt", "DeleteRequestedAt")
}

func (w world) isPaused(service types.Service) bool {
	if service.CurrentServiceDeployment == nil {
		return false
	}
	output, err := w.client.DescribeServiceDeployments(w.Context(),
		&awsecs.DescribeServiceDeploymentsInput{ServiceDeploymentArns: []string{*service.CurrentServiceDeployment}})
	require.NoError(w, err)
	return slices.ContainsFunc(output.ServiceDeployments[0].LifecycleHookDetails, func(hook types.DeploymentLifecycleHookDetail) bool {
		return hook.Status == types.DeploymentLifecycleHookStatusAwaitingAction
	})
}

// settledService outlasts the two descriptions for which the fake shows a deleted service as DRAINING.
func (w world) settledService() (services []types.Service) {
	for range 3 {
		output, err := w.client.DescribeServices(w.Context(), &awsecs.DescribeServicesInput{Services: []string{"web"}, Include: []types.ServiceField{"TAGS"}})
		require.NoError(w, err)
		if services = output.Services; len(services) == 0 || *services[0].Status != "DRAINING" {
			break
		}
	}
	return services
}

// secretive returns a definition whose revisions differ in a secret.
func secretive(version int) ecs.TaskDefinitionSpec {
	spec := web("app:" + strconv.Itoa(version))
	spec.Containers[0].Environment = []types.KeyValuePair{{Name: new("PASSWORD"), Value: new("hunter2 <\"" + strconv.Itoa(version))}}
	spec.Tags = map[string]string{"team": "a", "old": "a"}
	return spec
}

// running makes revisions, and a service that runs the first and has settings that must survive.
func (w world) running(revisions int) {
	for version := range revisions {
		w.definition(secretive(version + 1))
	}
	w.service(webService(w, `taskDefinition: "web:1", desiredCount: 2, tags: {team: a, old: a}, deploymentConfiguration: {maximumPercent: 150}`))
}

func (w world) cluster() {
	_, err := ecs.EnsureCluster(w.Context(), w.client, ecs.ClusterSpec{
		Name: "prod", Settings: insights("enabled"), CapacityProviders: []string{"FARGATE"}, Tags: map[string]string{"team": "a", "old": "a"},
	}, nil)
	require.NoError(w, err)
}

// scenarios holds those that need no rollout, and so run on moto too.
func scenarios() map[string]func(world) contract.Scenario {
	return map[string]func(world) contract.Scenario{
		"register a definition": func(w world) contract.Scenario {
			return contract.Call(ecs.EnsureTaskDefinition, w.proxied, secretive(1))
		},
		"revise a definition": func(w world) contract.Scenario {
			w.definition(secretive(1))
			spec := secretive(2)
			spec.Tags = nil
			return contract.Call(ecs.EnsureTaskDefinition, w.proxied, spec)
		},
		"pin a revision": func(w world) contract.Scenario {
			w.definition(secretive(1))
			spec := secretive(2)
			spec.Revision = 2
			return contract.Call(ecs.EnsureTaskDefinition, w.proxied, spec)
		},
		"reuse an older revision": func(w world) contract.Scenario {
			w.definition(secretive(1))
			w.definition(secretive(2))
			spec := secretive(1)
			spec.ReuseOlder = true
			return contract.Call(ecs.EnsureTaskDefinition, w.proxied, spec)
		},
		"retag a definition": func(w world) contract.Scenario {
			spec := secretive(1)
			w.definition(spec)
			spec.Tags, spec.RemoveTags = map[string]string{"new": "b"}, []string{"old"}
			return contract.Call(ecs.EnsureTaskDefinition, w.proxied, spec)
		},
		"deregister a definition": func(w world) contract.Scenario {
			w.definition(secretive(1))
			return contract.Call(ecs.RemoveTaskDefinition, w.proxied, ecs.TaskDefinitionRemoval{ARN: "web:1"})
		},
		"create a service": func(w world) contract.Scenario {
			w.definition(secretive(1))
			return contract.Call(ecs.EnsureService, w.proxied, webService(w, "taskDefinition: web, desiredCount: 2, tags: {team: a}"))
		},
		"update a service": func(w world) contract.Scenario {
			w.running(2)
			return contract.Call(ecs.EnsureService, w.proxied, webService(w, "taskDefinition: web, desiredCount: 3, tags: {new: b}, removeTags: [old]"))
		},
		"remove a service": func(w world) contract.Scenario {
			w.running(1)
			return contract.Call(ecs.RemoveService, w.proxied, ecs.ServiceRemoval{Name: "web", Force: true})
		},
		"spare a running service": func(w world) contract.Scenario {
			w.running(1)
			return contract.Call(ecs.RemoveService, w.proxied, ecs.ServiceRemoval{Name: "web"}).Failing(ensure.ErrRefused)
		},
		"create a cluster": func(w world) contract.Scenario {
			return contract.Call(ecs.EnsureCluster, w.proxied, ecs.ClusterSpec{Name: "prod", Settings: insights("enabled"), CapacityProviders: []string{"FARGATE"}})
		},
		"update a cluster": func(w world) contract.Scenario {
			w.cluster()
			return contract.Call(ecs.EnsureCluster, w.proxied, ecs.ClusterSpec{
				Name: "prod", Settings: insights("disabled"), DefaultCapacityProviderStrategy: strategy("FARGATE"),
				Tags: map[string]string{"new": "b"}, RemoveTags: []string{"old"},
			})
		},
		"remove a cluster": func(w world) contract.Scenario {
			w.cluster()
			return contract.Call(ecs.RemoveCluster, w.proxied, ecs.ClusterRemoval{Name: "prod"})
		},
	}
}

// furtherScenarios need what moto lacks.
func furtherScenarios() map[string]func(world) contract.Scenario {
	deployment := ecs.DeploySpec{TaskDefinition: secretive(2), Service: ecs.ServiceSpec{Name: "web"}, RollBack: true}
	return map[string]func(world) contract.Scenario{
		"deploy for the first time": func(w world) contract.Scenario {
			return registering(contract.Call(ecs.Deploy, w.proxied, deployment)).WaitingAfterWrites()
		},
		"deploy a revision": func(w world) contract.Scenario {
			w.running(1)
			w.SetRollout(ecstest.Rollout{Reads: 1})
			return registering(contract.Call(ecs.Deploy, w.proxied, deployment)).WaitingAfterWrites()
		},
		"roll a deployment back": func(w world) contract.Scenario {
			w.running(1)
			w.SetRollout(ecstest.Rollout{Image: "app:2", Outcome: ecstest.Fail})
			const twoWrites = "ECS cannot make a deployment and its rollback one write"
			return contract.Call(ecs.Deploy, w.proxied, deployment).Failing(ensure.ErrRolloutFailed).Acting().
				Exempt(contract.Twin, contract.SerialState, twoWrites).
				Exempt("service deletion", contract.SerialState, twoWrites).
				Exempt("deregistration", contract.SerialState, twoWrites)
		},
		"wait for a rollout": func(w world) contract.Scenario {
			w.SetRollout(ecstest.Rollout{Reads: 4})
			w.running(1)
			return contract.Call(ecs.WaitForService, w.proxied, ecs.ServiceWait{Name: "web"}).Waiting()
		},
		"change providers beside Managed Instances": func(w world) contract.Scenario {
			w.cluster()
			w.managedInstances("prod", "managed")
			return contract.Call(ecs.EnsureCluster, w.proxied, ecs.ClusterSpec{Name: "prod", CapacityProviders: []string{"FARGATE_SPOT"}})
		},
		"wait for a failed rollout": func(w world) contract.Scenario {
			w.SetRollout(ecstest.Rollout{Outcome: ecstest.Fail})
			w.running(1)
			return contract.Call(ecs.WaitForService, w.proxied, ecs.ServiceWait{Name: "web"}).Failing(ensure.ErrRolloutFailed)
		},
		"spare a cluster with a task": func(w world) contract.Scenario {
			w.definition(secretive(1))
			w.runTask("web")
			return contract.Call(ecs.RemoveCluster, w.proxied, ecs.ClusterRemoval{Name: "default"}).Failing(ensure.ErrRefused)
		},
		"find monitoring unchanged": func(w world) contract.Scenario {
			w.definition(secretive(1))
			spec := webService(w, `taskDefinition: "web:1", monitoring: {metricConfigurations: [{metricNames: [CPUUtilization], resolutionSeconds: 20}]}`)
			w.service(spec)
			return contract.Call(ecs.EnsureService, w.proxied, spec)
		},
		"restart a service": func(w world) contract.Scenario {
			w.running(1)
			return contract.Call(ecs.RestartService, w.proxied, ecs.ServiceRestart{Name: "web"}).Acting()
		},
		"prune around a service and a task": func(w world) contract.Scenario {
			w.running(4)
			w.runTask("web:2")
			return contract.Call(ecs.PruneTaskDefinitions, w.proxied, ecs.PruneSpec{Family: "web", Keep: 1, Delete: true})
		},
	}
}

func stageWorld(t *testing.T, proxy *contract.Proxy, test func(*testing.T, world)) {
	withECS(t, func(t *testing.T, f *fixture) { test(t, newWorld(f, proxy, f.Server)) })
}

func TestFaults(t *testing.T) {
	t.Parallel()
	sweep := contract.Sweep[world]{
		Scenarios: scenarios(), Secrets: []string{"hunter2"}, Outages: true, Rivals: world.rivals,
		Twin:  func(w world, _ any) any { return w.client },
		Stage: stageWorld,
	}
	// These exemptions are added here because the sweep on moto shares the scenarios, and has no twin.
	for _, name := range []string{"register a definition", "revise a definition", "pin a revision"} {
		scenario := sweep.Scenarios[name]
		sweep.Scenarios[name] = func(w world) contract.Scenario { return registering(scenario(w)) }
	}
	maps.Copy(sweep.Scenarios, furtherScenarios())
	maps.Copy(sweep.Scenarios, releaseScenarios())
	sweep.Run(t)
	t.Run("readers", sweepReaders)
}
