package ecs_test

import (
	"context"
	"net/http"
	"os"
	"strings"
	"testing"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/internal/testbed/contract"
)

// backend is an ECS that the shared tests run on.
type backend struct {
	client   *awsecs.Client
	subnet   string
	groups   []string
	rollsOut bool // moto runs no tasks, so a wait on it would not end

	next   awsecs.HTTPClient
	writes int
}

// connect makes the backend's client from one whose writes are not counted.
func (b *backend) connect(client *awsecs.Client) {
	b.next = client.Options().HTTPClient
	b.client = awsecs.New(client.Options(), func(o *awsecs.Options) { o.HTTPClient = b })
}

func (b *backend) Do(request *http.Request) (*http.Response, error) {
	if contract.IsWrite(request) {
		b.writes++
	}
	return b.next.Do(request)
}

func (b *backend) run(t *testing.T) {
	t.Run("task definition", b.taskDefinitionContract)
	t.Run("service", b.serviceContract)
	t.Run("cluster", b.clusterContract)
	t.Run("deployment", b.deployContract)
	t.Run("Fargate with EFS, from a playbook", b.playbook)
}

func TestOnTheFake(t *testing.T) {
	server := ecstest.NewServer()
	defer server.Close()
	server.Strict()
	server.SetTask(ecstest.Task{})
	b := backend{subnet: "subnet-a", groups: []string{"sg-a", "sg-b"}, rollsOut: true}
	b.connect(server.Client())
	b.run(t)
}

// These calls have no life of their own from creation to removal, but each is made once and then changes nothing.
func TestContractOfTheVerbs(t *testing.T) {
	withRelease(t, func(_ *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{Reads: 1})
		task := func() ecs.TaskSpec {
			return ecs.TaskSpec{LikeService: "web", Once: "v1", Environment: map[string]string{"PASSWORD": "hunter2"}}
		}
		holdVerb(f, ecs.RunTask, task, ensure.Created)

		f.deploy(ecs.DeploySpec{TaskDefinition: secretive(2), Service: ecs.ServiceSpec{Name: "web"}})
		holdVerb(f, ecs.RollBackService, func() ecs.ServiceRollback { return ecs.ServiceRollback{Name: "web", From: "web:2"} }, ensure.Updated)

		f.start(ecs.DeploySpec{TaskDefinition: secretive(3), Service: ecs.ServiceSpec{Name: "web"}}, ecstest.Hang)
		holdVerb(f, ecs.RollBackService, func() ecs.ServiceRollback { return ecs.ServiceRollback{Name: "web", From: "web:3"} }, ensure.Updated)

		f.deploy(f.staged(paused, afterTest))
		holdVerb(f, ecs.ContinueDeployment, func() ecs.DeploymentContinuation { return ecs.DeploymentContinuation{Name: "web"} }, ensure.Updated)
	})
}

func holdVerb[Spec any, R ensure.Result](f *fixture, call func(context.Context, *awsecs.Client, Spec, *ensure.Options) (R, error), spec func() Spec, want ensure.Action) {
	f.Helper()
	contract.Resource[Spec, R]{
		Spec: spec,
		Ensure: func(ctx context.Context, spec Spec, opts *ensure.Options) (R, error) {
			return call(ctx, f.client, spec, opts)
		},
		Writes: func() int { return len(f.writes()) }, Secrets: []string{"hunter2"},
	}.RunOnce(f.T, want)
}

func (b *backend) taskDefinitionContract(t *testing.T) {
	spec := func(image, password, owner string) func() ecs.TaskDefinitionSpec {
		return func() ecs.TaskDefinitionSpec {
			return parseDefinition(t, `
family: contract
networkMode: awsvpc
cpu: 0.5 vCPU
memory: 1 GB
taskRoleArn: app
tags: {owner: `+owner+`}
volumes: [{name: scratch}]
containers:
  - name: app
    image: `+image+`
    portMappings: [{containerPort: 80}, {containerPort: 443}]
    healthCheck: {command: [CMD, /healthy]}
    environment: [{name: A, value: a}, {name: PASSWORD, value: `+password+`}]
    logConfiguration: {logDriver: splunk, options: {splunk-token: token-`+password+`}}
  - {name: sidecar, image: envoy, essential: false}`)
		}
	}
	contract.Resource[ecs.TaskDefinitionSpec, ecs.TaskDefinitionResult]{
		Spec:    spec("app:1", "first-secret", "us"),
		Drifted: spec("app:2", "second-secret", "them"),
		Ensure: func(ctx context.Context, spec ecs.TaskDefinitionSpec, opts *ensure.Options) (ecs.TaskDefinitionResult, error) {
			return ecs.EnsureTaskDefinition(ctx, b.client, spec, opts)
		},
		Remove: func(ctx context.Context, opts *ensure.Options) (ecs.TaskDefinitionResult, error) {
			return ecs.RemoveTaskDefinition(ctx, b.client, ecs.TaskDefinitionRemoval{Family: "contract", Revision: 3}, opts)
		},
		Export: func(ctx context.Context) (ecs.TaskDefinitionSpec, error) {
			return ecs.ExportTaskDefinition(ctx, b.client, "contract")
		},
		Writes:  func() int { return b.writes },
		Secrets: []string{"first-secret", "second-secret"},
	}.Run(t)
}

func (b *backend) serviceContract(t *testing.T) {
	_, err := b.client.CreateCluster(t.Context(), &awsecs.CreateClusterInput{ClusterName: new("contract")})
	require.NoError(t, err)
	for _, image := range []string{"web:1", "web:2"} {
		_, err := ecs.EnsureTaskDefinition(t.Context(), b.client, fargateWeb(image), nil)
		require.NoError(t, err)
	}
	spec := func(settings string) func() ecs.ServiceSpec {
		return func() ecs.ServiceSpec {
			return webService(t, "cluster: contract, launchType: FARGATE, "+settings+
				", networkConfiguration: {subnets: ["+b.subnet+"], securityGroups: ["+strings.Join(b.groups, ",")+"]}")
		}
	}
	contract.Resource[ecs.ServiceSpec, ecs.ServiceResult]{
		Spec:    spec("taskDefinition: web, desiredCount: 2, platformVersion: 1.4.0, tags: {owner: us}"),
		Drifted: spec("taskDefinition: 'web:1', desiredCount: 0, platformVersion: 1.3.0, removeTags: [owner], tags: {by: them}"),
		Ensure: func(ctx context.Context, spec ecs.ServiceSpec, opts *ensure.Options) (ecs.ServiceResult, error) {
			return ecs.EnsureService(ctx, b.client, spec, opts)
		},
		Remove: func(ctx context.Context, opts *ensure.Options) (ecs.ServiceResult, error) {
			return ecs.RemoveService(ctx, b.client, ecs.ServiceRemoval{Cluster: "contract", Name: "web", Force: true}, opts)
		},
		Writes: func() int { return b.writes },
	}.Run(t)
}

func (b *backend) clusterContract(t *testing.T) {
	contract.Resource[ecs.ClusterSpec, ecs.ClusterResult]{
		Spec: func() ecs.ClusterSpec {
			return ecs.ClusterSpec{
				Name: "managed", Settings: insights("enabled"), Tags: map[string]string{"team": "a"},
				CapacityProviders: []string{"FARGATE", "FARGATE_SPOT"}, DefaultCapacityProviderStrategy: strategy("FARGATE", "FARGATE_SPOT"),
			}
		},
		Drifted: func() ecs.ClusterSpec {
			return ecs.ClusterSpec{
				Name: "managed", Settings: insights("disabled"), RemoveTags: []string{"team"},
				CapacityProviders: []string{"FARGATE"}, DefaultCapacityProviderStrategy: strategy(),
			}
		},
		Ensure: func(ctx context.Context, spec ecs.ClusterSpec, opts *ensure.Options) (ecs.ClusterResult, error) {
			return ecs.EnsureCluster(ctx, b.client, spec, opts)
		},
		Remove: func(ctx context.Context, opts *ensure.Options) (ecs.ClusterResult, error) {
			return ecs.RemoveCluster(ctx, b.client, ecs.ClusterRemoval{Name: "managed"}, opts)
		},
		Export: func(ctx context.Context) (ecs.ClusterSpec, error) { return ecs.ExportCluster(ctx, b.client, "managed") },
		Writes: func() int { return b.writes },
	}.Run(t)
}

func (b *backend) deployContract(t *testing.T) {
	_, err := ecs.EnsureCluster(t.Context(), b.client, ecs.ClusterSpec{Name: "deployed"}, nil)
	require.NoError(t, err)
	spec := func(password string, count int) func() ecs.DeploySpec {
		return func() ecs.DeploySpec {
			spec := release("app")
			spec.TaskDefinition.Family, spec.Service.Cluster, spec.Service.DesiredCount, spec.NoWait = "deployed", "deployed", &count, !b.rollsOut
			spec.TaskDefinition.Containers[0].Environment = []types.KeyValuePair{{Name: new("PASSWORD"), Value: &password}}
			if b.rollsOut {
				spec.Before = []ecs.TaskSpec{{Command: []string{"migrate"}, Environment: map[string]string{"TOKEN": password}}}
			}
			return spec
		}
	}
	contract.Resource[ecs.DeploySpec, ecs.DeployResult]{
		Spec: spec("first-secret", 2), Drifted: spec("second-secret", 3),
		Ensure: func(ctx context.Context, spec ecs.DeploySpec, opts *ensure.Options) (ecs.DeployResult, error) {
			return ecs.Deploy(ctx, b.client, spec, opts)
		},
		Remove: func(ctx context.Context, opts *ensure.Options) (ecs.DeployResult, error) {
			result, err := ecs.RemoveService(ctx, b.client, ecs.ServiceRemoval{Cluster: "deployed", Name: "web", Force: true}, opts)
			return ecs.DeployResult{Report: result.Report}, err
		},
		Export: func(ctx context.Context) (ecs.DeploySpec, error) {
			spec, err := ecs.ExportDeployment(ctx, b.client, "deployed", "web")
			spec.NoWait = !b.rollsOut
			return spec, err
		},
		Writes:  func() int { return b.writes },
		Secrets: []string{"first-secret", "second-secret"},
	}.Run(t)
}

func (b *backend) playbook(t *testing.T) {
	definition := parseDefinition(t, testdata(t, "playbook_task_definition.yaml"))
	service, err := ecs.ParseService([]byte(testdata(t, "playbook_service.yaml")))
	require.NoError(t, err)
	vpc := service.NetworkConfiguration.AwsvpcConfiguration
	vpc.Subnets, vpc.SecurityGroups = []string{b.subnet}, b.groups

	for _, want := range []ensure.Action{ensure.Created, ensure.Unchanged} {
		cluster, err := ecs.EnsureCluster(t.Context(), b.client, ecs.ClusterSpec{Name: "tools", CapacityProviders: []string{"FARGATE"}}, nil)
		require.NoError(t, err)
		assert.Equal(t, want, cluster.Action)

		spec := ecs.DeploySpec{TaskDefinition: definition, Service: service, NoWait: !b.rollsOut}
		old, writes := spec, b.writes
		old.Service.PlatformVersion = "1.3.0"
		for _, opts := range []*ensure.Options{dryRun, nil} {
			_, err = ecs.Deploy(t.Context(), b.client, old, opts)
			requireKind(t, err, ensure.ErrInvalid, "EFS volume home", "1.3.0", "1.4.0")
		}
		assert.Equal(t, writes, b.writes)

		running, err := ecs.Deploy(t.Context(), b.client, spec, nil)
		require.NoError(t, err)
		assert.Equal(t, want, running.Action)
		assert.Empty(t, running.Warnings)
		assert.Equal(t, "1.4.0", *running.Service.PlatformVersion)
		assert.Equal(t, types.AssignPublicIpEnabled, running.Service.NetworkConfiguration.AwsvpcConfiguration.AssignPublicIp)
	}
	service.PlatformVersion = "1.3.0"
	_, err = ecs.EnsureService(t.Context(), b.client, service, nil)
	requireKind(t, err, ensure.ErrInvalid, "EFS volume home", "1.4.0")
}

func testdata(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(data)
}
