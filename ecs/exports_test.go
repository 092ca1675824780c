package ecs_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
	"github.com/ensure/ensure/specfile"
)

// export returns the deployment of a service as it comes back from a file.
func (f *fixture) export(name string) (ecs.DeploySpec, string) {
	f.Helper()
	spec, err := ecs.ExportDeployment(f.Context(), f.client, "", name)
	require.NoError(f, err)
	file, err := specfile.Marshal(spec)
	require.NoError(f, err)
	spec, err = specfile.Parse[ecs.DeploySpec](file)
	require.NoError(f, err, "%s", file)
	return spec, string(file)
}

func TestExportIsTidy(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.SetTask(ecstest.Task{})
		spec := migrating("app:1", "migrate")
		spec.TaskDefinition.Volumes = []types.Volume{{Name: new("scratch")}}
		spec.TaskDefinition.Containers[0].Environment = []types.KeyValuePair{{Name: new("A"), Value: new("1")}, {Name: new("B"), Value: new("")}}
		f.deploy(spec)
		_, file := f.export("web")
		assert.Equal(t, `taskDefinition:
  family: web
  containers:
    - name: web
      environment:
        - name: A
          value: "1"
        - name: B
          value: ""
      essential: true
      image: app:1
      portMappings:
        - containerPort: 80
          protocol: tcp
      versionConsistency: enabled
  volumes:
    - name: scratch
  memory: "512"
service:
  name: web
  launchType: EC2
  deploymentConfiguration:
    bakeTimeInMinutes: 0
    deploymentCircuitBreaker:
      enable: false
      resetOnHealthyTask: true
      thresholdConfiguration:
        type: BOUNDED_PERCENT
        value: 50
    maximumPercent: 200
    minimumHealthyPercent: 100
    strategy: ROLLING
  availabilityZoneRebalancing: ENABLED
keepRevision: true
`, file)
	})
}

func TestExportOfEverySettingIsUnchangedAndMakesATwin(t *testing.T) {
	withLenientECS(t, func(t *testing.T, f *fixture) {
		f.definition(fargateWeb("awsvpc"))
		original := serviceWithEverySetting()
		f.service(original)
		spec, file := f.export("1")
		assert.Empty(t, f.deploy(spec).Changes, file)

		spec.Service.Name, original.Name, original.DesiredCount = "twin", "twin", nil
		f.deploy(spec)
		assert.Empty(t, f.service(original).Changes, "the export lacks a setting")
	})
}

// Terraform registers a new revision and deregisters the old, while the service is set to ignore that.
func TestExportKeepsTheRevisionThatRuns(t *testing.T) {
	for _, deregistered := range []bool{false, true} {
		withRelease(t, func(t *testing.T, f *fixture) {
			if f.definition(web("newer")); deregistered {
				f.deregister("web", 1)
			}
			spec, _ := f.export("web")
			assert.Len(t, f.requests(func() { assert.False(t, f.deploy(spec).Changed()) }), 2)

			spec.Service.DesiredCount = new(5)
			assert.Equal(t, deregistered, f.deploy(spec).Revision == 3, "ECS updates no service on a deregistered revision")

			var err error
			spec.TaskDefinition, err = spec.TaskDefinition.WithImageTag("web", "2")
			require.NoError(t, err)
			assert.Equal(t, `~ taskDefinition.containers[web].image: "good" -> "good:2"`, changes(f.deploy(spec).Report)[0])
			assert.False(t, f.deploy(spec).Changed())
		})
	}
}

func TestExportOfHookDetailsIsUnchanged(t *testing.T) {
	withRelease(t, func(t *testing.T, f *fixture) {
		live := f.describe()
		f.answer("DescribeServices", `{"services": [{"serviceName": "web", "status": "ACTIVE", "taskDefinition": "`+*live.TaskDefinition+`", "deploymentConfiguration": {"lifecycleHooks": [{
			"hookTargetArn": "arn:lambda", "lifecycleStages": ["PRE_SCALE_UP"], "hookDetails": {"weights": [1.0, 2.5, 1e3], "id": 12345678901234567890, "none": []}}]}}]}`)
		spec, file := f.export("web")
		spec.NoWait = true
		assert.Empty(t, f.deploy(spec).Changes, file)
	})
}

func TestExportOfAnOlderRevisionIsPinned(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		first := f.definition(web("a"))
		f.definition(web("b"))
		for ref, pin := range map[string]int{"web": 0, "web:2": 0, "web:1": 1, first.ARN: 1} {
			spec, err := ecs.ExportTaskDefinition(t.Context(), f.client, ref)
			require.NoError(t, err)
			assert.Equal(t, pin, spec.Revision, ref)
			assert.False(t, f.definition(spec).Changed(), ref)
		}
	})
}

func TestExportUnderOtherControllers(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.definition(web("a"))
		f.service(webService(t, "taskDefinition: web, deploymentController: {type: CODE_DEPLOY}"))
		spec, _ := f.export("web")
		assert.False(t, f.deploy(spec).Changed())
		assert.False(t, f.inspect().Stable)

		f.service(ecs.ServiceSpec{Name: "sets", DeploymentController: &types.DeploymentController{Type: "EXTERNAL"}})
		spec, _ = f.export("sets")
		assert.False(t, f.deploy(spec).Changed())
		spec.Service.DesiredCount = new(3)
		assert.Equal(t, []string{"~ service.desiredCount: 1 -> 3"}, changes(f.deploy(spec).Report))
	})
}

func TestWithImageTag(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	for _, c := range [][3]string{
		{"nginx", "2", "nginx:2"},
		{"nginx:1", "v2.0-rc_1", "nginx:v2.0-rc_1"},
		{"registry.example:5000/team/app", "2", "registry.example:5000/team/app:2"},
		{"registry.example:5000/team/app:1", "2", "registry.example:5000/team/app:2"},
		{"[::1]:5000/app@" + digest, "2", "[::1]:5000/app:2"},
		{"registry.example:5000/app:1@" + digest, "2", "registry.example:5000/app:2"},
		{"app:1", digest, "app@" + digest},
		{"app:1", "@" + digest, "app@" + digest},
		{"app:1", "2@" + digest, "app:2@" + digest},
	} {
		spec, err := web(c[0]).WithImageTag("web", c[1])
		require.NoError(t, err)
		assert.Equal(t, c[2], *spec.Containers[0].Image)
	}
	for _, tag := range []string{"", "app:2", "feature/x", "2\n", "-2", "2@", "2" + digest, strings.Repeat("a", 129)} {
		requireKind(t, second(web("app").WithImageTag("web", tag)), ensure.ErrInvalid, "tag")
	}
	requireKind(t, second(web("app").WithImageTag("wbe", "2")), ensure.ErrInvalid, `no container "wbe"; it has web`)
	requireKind(t, second(web("").WithImageTag("web", "2")), ensure.ErrInvalid, "use WithImage")
	requireKind(t, second(web("app").WithImage("web", "app:2\n")), ensure.ErrInvalid, "image")
}

func TestWithImageSharesNothing(t *testing.T) {
	original := full[ecs.TaskDefinitionSpec]()
	twin, err := original.WithImage("1", "1")
	require.NoError(t, err)
	assert.Equal(t, *original, twin, "the same image keeps the pin")

	twin, err = original.WithImage("1", "other")
	require.NoError(t, err)
	assert.Zero(t, twin.Revision)
	*twin.Containers[0].Environment[0].Value, twin.Tags["key"], twin.Containers[0].LogConfiguration.Options["key"] = "x", "x", "x"
	assert.Equal(t, full[ecs.TaskDefinitionSpec](), original)
}

func TestNamedValuesAreShown(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		version := func(environment, group string) ecs.DeploySpec {
			return ecs.DeploySpec{
				TaskDefinition: parseDefinition(t, `{family: web, memory: 512, showEnvironment: [LEVEL, OLD, NEW], showLogOptions: [tag], containers: [{name: web, image: app,
					environment: [`+environment+`], logConfiguration: {logDriver: splunk, options: {tag: `+group+`, splunk-token: secret-`+group+`}}}]}`),
				Service: webService(t, `showLogOptions: [tag], serviceConnectConfiguration: {enabled: true, namespace: n,
					logConfiguration: {logDriver: splunk, options: {tag: `+group+`, splunk-token: secret-`+group+`}}}`),
			}
		}
		created := f.deploy(version("{name: LEVEL, value: info}, {name: OLD, value: x}, {name: PASSWORD, value: secret-1}", "a"))
		assert.Contains(t, changes(created.Report), `+ taskDefinition.containers[web].environment[LEVEL]: "info"`)
		assert.Contains(t, changes(created.Report), `+ service.serviceConnectConfiguration.logConfiguration.options[tag]: "a"`)
		assert.NotContains(t, created.Diff(), "secret-")

		assert.Equal(t, []string{
			`~ taskDefinition.containers[web].environment[LEVEL]: "info" -> "debug"`,
			`+ taskDefinition.containers[web].environment[NEW]: "y"`,
			`- taskDefinition.containers[web].environment[OLD]: "x"`,
			`~ taskDefinition.containers[web].environment[PASSWORD]: (sensitive)`,
			`~ taskDefinition.containers[web].logConfiguration.options[splunk-token]: (sensitive)`,
			`~ taskDefinition.containers[web].logConfiguration.options[tag]: "a" -> "b"`,
			`~ service.serviceConnectConfiguration.logConfiguration.options[splunk-token]: (sensitive)`,
			`~ service.serviceConnectConfiguration.logConfiguration.options[tag]: "a" -> "b"`,
			`~ service.taskDefinition: "web:1" -> "web (new revision)"`,
		}, changes(f.deploy(version("{name: LEVEL, value: debug}, {name: NEW, value: y}, {name: PASSWORD, value: secret-2}", "b")).Report))
	})
}
