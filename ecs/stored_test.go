package ecs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
)

// These tests are for values that ECS stores in another form, or not at all.

func TestRespelledDefinitionIsDeployedOnce(t *testing.T) {
	for name, c := range map[string]struct{ container, warning string }{
		"FireLens runs as root":  {container: "firelensConfiguration: {type: fluentbit}"},
		"a null value":           {container: "environment: [{name: A, value: null}, {name: B, value: ''}]"},
		"a protocol in capitals": {container: "portMappings: [{containerPort: 80, protocol: TCP}]"},
		"UDP in capitals":        {"portMappings: [{containerPort: 53, protocol: UDP}]", `ECS takes "UDP" for tcp`},
	} {
		t.Run(name, func(t *testing.T) {
			withECS(t, func(t *testing.T, f *fixture) {
				spec := ecs.DeploySpec{TaskDefinition: shorthand{container: c.container}.spec(t), Service: ecs.ServiceSpec{Name: "web"}}
				for _, want := range []ensure.Action{ensure.Created, ensure.Unchanged} {
					result := f.deploy(spec)
					assert.Equal(t, want, result.Action, result.Diff())
					assert.Equal(t, c.warning != "", len(result.Warnings) > 0, result.Warnings)
					assert.Contains(t, result.Diff(), c.warning)
				}
			})
		})
	}
}

func TestNullValueDiffersFromAnEmptyOne(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		null, empty := shorthand{container: "environment: [{name: A}]"}.spec(t), shorthand{container: "environment: [{name: A, value: ''}]"}.spec(t)
		assert.NotContains(t, f.definition(null).Diff(), "environment")
		assert.Equal(t, []string{"+ containers[web].environment[A]: (sensitive)"}, changes(f.definition(empty).Report))
		assert.Equal(t, []string{"- containers[web].environment[A]: (sensitive)"}, changes(f.definition(null).Report))
	})
}

func TestRespelledServiceSettles(t *testing.T) {
	for name, c := range map[string]struct{ settings, warning string }{
		"rollback without a breaker": {"deploymentConfiguration: {deploymentCircuitBreaker: {enable: false, rollback: true}}", "rollback has no effect"},
		"spread by host":             {settings: "placementStrategy: [{type: spread, field: host}]"},
	} {
		t.Run(name, func(t *testing.T) {
			withDefinitions(t, func(t *testing.T, f *fixture) {
				spec := webService(t, onEC2+c.settings)
				for _, want := range []ensure.Action{ensure.Created, ensure.Unchanged} {
					result := f.service(spec)
					assert.Equal(t, want, result.Action, result.Diff())
					assert.Equal(t, c.warning != "", len(result.Warnings) > 0, result.Warnings)
					assert.Contains(t, result.Diff(), c.warning)
					assert.NotContains(t, result.Diff(), "rollback: true")
				}
				assert.Equal(t, webService(t, onEC2+c.settings), spec, "the spec was modified")
			})
		})
	}
}

func TestSwappedTargetGroupIsLeftAlone(t *testing.T) {
	balancer := func(group, port string) string {
		return "loadBalancers: [{targetGroupArn: " + group + ", containerName: web, containerPort: " + port + "}], "
	}
	withDefinitions(t, func(t *testing.T, f *fixture) {
		f.service(webService(t, onFargate+codeDeploy+balancer("green", "80"))) // as CodeDeploy leaves it
		f.ResetCalls()
		result := f.service(webService(t, onFargate+codeDeploy+balancer("blue", "80")+"desiredCount: 3"))
		assert.Equal(t, []string{"~ desiredCount: 1 -> 3"}, changes(result.Report))
		require.Len(t, result.Warnings, 1)
		assert.Contains(t, result.Warnings[0], "target group green")
		assert.JSONEq(t, `{"service": "web", "desiredCount": 3}`, string(f.writes()[0].Input))

		refused(f, ecs.EnsureService, webService(t, balancer("blue", "81")), ensure.ErrRefused, "cannot update loadBalancers")
		assert.Contains(t, f.service(webService(t, "deploymentController: {type: ECS}, "+balancer("blue", "80"))).Diff(), "- loadBalancers[green]")
	})
}

func TestVersionInTheOutputOfCreateServiceIsSkipped(t *testing.T) {
	spec, err := ecs.ParseService([]byte(`{"service": {"serviceArn": "arn", "serviceName": "web", "version": 0}}`))
	require.NoError(t, err)
	assert.Equal(t, ecs.ServiceSpec{Name: "web"}, spec)

	_, err = ecs.ParseService([]byte(`{"serviceName": "web", "version": "1.4.0"}`))
	requireKind(t, err, ensure.ErrInvalid, "version")
}

func TestBlanksInADefinitionAreNotSent(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		const efs = "{name: e, efsVolumeConfiguration: {fileSystemId: fs-1"
		blank := shorthand{
			"volumes: [{name: v, host: {sourcePath: ''}}, " + efs + ", transitEncryptionPort: 0}}]",
			"portMappings: [{}], systemControls: [{}], volumesFrom: [{}]",
		}
		spec := blank.spec(t)
		assert.Empty(t, f.definition(spec).Warnings)
		assert.NotRegexp(t, `\[{}]|sourcePath|transitEncryptionPort`, string(f.writes()[0].Input))
		assert.Equal(t, blank.spec(t), spec, "the spec was modified")
		assert.False(t, f.definition(spec).Changed())
		assert.False(t, f.definition(shorthand{task: "volumes: [{name: v}, " + efs + "}}]"}.spec(t)).Changed())
	})
}

func TestBlanksInAServiceAreNotSent(t *testing.T) {
	withDefinitions(t, func(t *testing.T, f *fixture) {
		const blank = onEC2 + `placementStrategy: [{type: random, field: ''}], placementConstraints: [{type: distinctInstance, expression: ''}],
			loadBalancers: [{loadBalancerName: '', targetGroupArn: tg, containerName: web, containerPort: 80}],
			serviceRegistries: [{registryArn: r, containerName: '', containerPort: 0, port: 0}]`
		spec := webService(t, blank)
		f.ResetCalls()
		assert.Empty(t, f.service(spec).Warnings)
		assert.NotRegexp(t, `:""|ort":0`, string(f.writes()[0].Input))
		assert.Equal(t, webService(t, blank), spec, "the spec was modified")
		assert.False(t, f.service(spec).Changed())
	})
}

func TestOtherSpellingsOfASize(t *testing.T) {
	live := ecs.DefinitionOf(&ecs.TaskDefinitionSpec{CPU: "2048", Memory: "4096"})
	for memory, same := range map[string]bool{"4 GiB": true, "4096 MiB": true, "4096MB": true, "4 MiB": false, "4096 KB": false} {
		difference := ecs.CompareTaskDefinitions(live, ecs.DefinitionOf(&ecs.TaskDefinitionSpec{CPU: "2 vCPUs", Memory: memory}))
		assert.Equal(t, same, len(difference.Changes) == 0, memory)
	}
}

// The examples of the AWS CLI show services like this.
func TestServiceThatShowsNoRevisionIsUnchangedAsItsOwnSpec(t *testing.T) {
	const reply = `{"services": [{"serviceArn": "arn", "serviceName": "web", "status": "ACTIVE",
		"taskDefinition": "arn:aws:ecs:us-east-1:123456789012:task-definition/web"}]}`
	withDefinitions(t, func(t *testing.T, f *fixture) {
		spec, err := ecs.ParseService([]byte(reply))
		require.NoError(t, err)
		f.answer("DescribeServices", reply)
		assert.False(t, f.service(spec).Changed())
	})
}

func TestProtocolThatTheLibraryDoesNotKnowIsSent(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.definition(shorthand{container: "portMappings: [{containerPort: 53}]"}.spec(t))
		result := f.definition(shorthand{container: "portMappings: [{containerPort: 53, protocol: sctp}]"}.spec(t))
		assert.Equal(t, ensure.Updated, result.Action)
		assert.EqualValues(t, "sctp", result.TaskDefinition.ContainerDefinitions[0].PortMappings[0].Protocol)
	})
}
