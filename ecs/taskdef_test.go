package ecs_test

import (
	"strconv"
	"testing"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
	"github.com/ensure/ensure/ecs/ecstest"
)

// shorthand is a definition as the insides of two YAML flow mappings: the task's and its container's.
type shorthand struct{ task, container string }

func (s shorthand) spec(t *testing.T) ecs.TaskDefinitionSpec {
	t.Helper()
	return parseDefinition(t, "{family: web, containers: [{name: web, image: web, memory: 64, "+s.container+"}], "+s.task+"}")
}

func TestTaskDefinitionSpellings(t *testing.T) {
	const efs = "volumes: [{name: v, efsVolumeConfiguration: {fileSystemId: fs-1"
	for _, pair := range [][2]shorthand{
		{{container: "portMappings: [{containerPort: 8000}]"}, {container: "essential: true, cpu: 0, portMappings: [{containerPort: 8000, protocol: tcp}]"}},
		{{container: "portMappings: [{containerPort: 3000}]"}, {container: "portMappings: [{containerPort: 3000, hostPort: 0}]"}},
		{{"networkMode: awsvpc", "portMappings: [{containerPort: 3000}]"}, {"networkMode: awsvpc", "portMappings: [{containerPort: 3000, hostPort: 3000}]"}},
		{{"networkMode: awsvpc", "portMappings: [{containerPort: 3000, hostPort: 0}]"}, {"networkMode: awsvpc", "portMappings: [{containerPort: 3000}]"}},
		{{"networkMode: host", "portMappings: [{containerPort: 3000}]"}, {"networkMode: host", "portMappings: [{containerPort: 3000, hostPort: 3000}]"}},
		{{"networkMode: awsvpc", "portMappings: [{containerPortRange: 1-9}]"}, {"networkMode: awsvpc", "portMappings: [{containerPortRange: 1-9, protocol: tcp}]"}},
		{{container: "healthCheck: {command: [CMD, a]}"}, {container: "healthCheck: {command: [CMD, a], interval: 30, timeout: 5, retries: 3, startPeriod: 0}"}},
		{{"executionRoleArn: run", "secrets: [{name: A, valueFrom: a}]"}, {"executionRoleArn: run", "secrets: [{name: A, valueFrom: a}]"}},
		{{task: "cpu: 1 vCPU, memory: 1GB"}, {task: "cpu: 1024, memory: 1 GB"}},
		{{task: "cpu: .25 vcpu, memory: 0.5GB"}, {task: "cpu: 256, memory: 512"}},
		{{task: "taskRoleArn: app, executionRoleArn: ''"}, {task: "taskRoleArn: 'arn:aws:iam::123456789012:role/app'"}},
		{{}, {task: "networkMode: bridge, enableFaultInjection: false, runtimePlatform: {operatingSystemFamily: LINUX, cpuArchitecture: X86_64}"}},
		{{}, {container: "versionConsistency: enabled, privileged: false, linuxParameters: {capabilities: {}}"}},
		{{task: "volumes: [{name: v}]"}, {task: "volumes: [{name: v, host: {}}]"}},
		{{task: efs + "}}]"}, {task: efs + ", rootDirectory: /, transitEncryption: DISABLED, authorizationConfig: {iam: DISABLED}}}]"}},
		{{task: "volumes: [{name: v, dockerVolumeConfiguration: {}}]"}, {task: "volumes: [{name: v, dockerVolumeConfiguration: {scope: task, driver: local}}]"}},
		{{"volumes: [{name: v}]", "mountPoints: [{sourceVolume: v, containerPath: /v}]"}, {"volumes: [{name: v}]", "mountPoints: [{sourceVolume: v, containerPath: /v, readOnly: false}]"}},
		{{container: "volumesFrom: [{sourceContainer: a}]"}, {container: "volumesFrom: [{sourceContainer: a, readOnly: false}]"}},
		{{container: "restartPolicy: {enabled: true}"}, {container: "restartPolicy: {enabled: true, restartAttemptPeriod: 300}"}},
		{{container: "linuxParameters: {devices: [{hostPath: /d}]}"}, {container: "linuxParameters: {devices: [{hostPath: /d, permissions: [write, read, mknod]}]}"}},
	} {
		for first := range 2 {
			withECS(t, func(t *testing.T, f *fixture) {
				created := f.definition(pair[first].spec(t))
				assert.Empty(t, created.Warnings)
				for _, again := range pair {
					result := f.definition(again.spec(t))
					assert.Equal(t, "= ecs task definition web\n", result.Diff(), "%v", pair)
					assert.Equal(t, created.ARN, result.ARN)
				}
			})
		}
	}
}

func TestTaskDefinitionChanges(t *testing.T) {
	const windows = "runtimePlatform: {operatingSystemFamily: WINDOWS_SERVER_2022_CORE}"
	for want, pair := range map[string][2]shorthand{
		`~ containers[web].cpu: 0 -> 1111`:                       {{}, {container: `cpu: "1111"`}},
		`~ networkMode: "bridge" -> "host"`:                      {{}, {task: "networkMode: host"}},
		`+ networkMode: "bridge"`:                                {{task: windows}, {task: windows + ", networkMode: bridge"}},
		`+ taskRoleArn: "app"`:                                   {{}, {task: "taskRoleArn: app"}},
		`~ memory: 1024 -> "2GB"`:                                {{task: "memory: 1GB"}, {task: "memory: 2GB"}},
		`- volumes[scratch]`:                                     {{task: "volumes: [{name: scratch}]"}, {}},
		`+ volumes[v].dockerVolumeConfiguration`:                 {{task: "volumes: [{name: v}]"}, {task: "volumes: [{name: v, dockerVolumeConfiguration: {}}]"}},
		`+ containers[web].linuxParameters.maxSwap: 0`:           {{}, {container: "linuxParameters: {maxSwap: 0}"}},
		`+ containers[web].stopTimeout: 30`:                      {{}, {container: "stopTimeout: 30"}},
		`- containers[web].user: "app"`:                          {{container: "user: app"}, {}},
		`- containers[web].environment[A]: (sensitive)`:          {{container: "environment: [{name: A, value: ''}]"}, {}},
		`~ containers[web].command: ["a", "b"] -> ["b", "a"]`:    {{container: "command: [a, b]"}, {container: "command: [b, a]"}},
		`~ containers[web].dnsServers: ["a", "b"] -> ["b", "a"]`: {{container: "dnsServers: [a, b]"}, {container: "dnsServers: [b, a]"}},
		`~ containers[web].portMappings[3000/tcp].hostPort: 0 -> 3000`: {
			{container: "portMappings: [{containerPort: 3000}]"}, {container: "portMappings: [{containerPort: 3000, hostPort: 3000}]"},
		},
		`~ containers[web].logConfiguration.options[token]: (sensitive)`: {
			{container: "logConfiguration: {logDriver: splunk, options: {token: a}}"}, {container: "logConfiguration: {logDriver: splunk, options: {token: b}}"},
		},
		`~ taskRoleArn: "arn:aws:iam::1:role/app" -> "arn:aws:iam::2:role/app"`: {
			{task: "taskRoleArn: 'arn:aws:iam::1:role/app'"}, {task: "taskRoleArn: 'arn:aws:iam::2:role/app'"},
		},
	} {
		withECS(t, func(t *testing.T, f *fixture) {
			f.definition(pair[0].spec(t))
			result := f.definition(pair[1].spec(t))
			assert.Equal(t, []string{want}, changes(result.Report))
			assert.Equal(t, ensure.Updated, result.Action)
			assert.Equal(t, 2, result.Revision)
		})
	}
}

func TestTaskDefinitionFaults(t *testing.T) {
	const fargate = "launch_type: FARGATE, networkMode: awsvpc, cpu: 256, memory: 512, "
	const efs = "volumes: [{name: v, efsVolumeConfiguration: {fileSystemId: fs-1, "
	for fragment, bad := range map[string]shorthand{
		"portMappings[0].hostPort: 80 differs from containerPort 5601": {"networkMode: awsvpc", "portMappings: [{containerPort: 5601, hostPort: 80}]"},
		"containerPort: 70000 is not a port":                           {container: "portMappings: [{containerPort: 70000}]"},
		"hostPort: -1 is not a port":                                   {container: "portMappings: [{containerPort: 1, hostPort: -1}]"},
		"containers[web].environment[A]: is given twice":               {container: "environment: [{name: A, value: a}, {name: A, value: b}]"},
		"containers[web].environment[0].name: is required":             {container: "environment: [{value: a}]"},
		"containers[web].healthCheck.command: is required":             {container: "healthCheck: {retries: 1}"},
		"at least one must be essential":                               {container: "essential: false"},
		`mountPoints[/v].sourceVolume: "v" is not in volumes`:          {container: "mountPoints: [{sourceVolume: v, containerPath: /v}]"},
		"volumes[v]: is given twice":                                   {task: "volumes: [{name: v}, {name: v}]"},
		"transitEncryption: must be ENABLED":                           {task: efs + "authorizationConfig: {iam: ENABLED}}}]"},
		"rootDirectory: must be unset":                                 {task: efs + "rootDirectory: /a, authorizationConfig: {accessPointId: a}}}]"},
		`cpu: "lots" is not a size`:                                    {task: "cpu: lots"},
		"revision: -1":                                                 {task: "revision: -1"},
		"tags[AWS:x]: the aws: prefix":                                 {task: "tags: {'AWS:x': a}"},
		"tags[a]: is in both":                                          {task: "tags: {a: b}, removeTags: [a]"},
		"networkMode: must be awsvpc on Fargate":                       {task: "launch_type: FARGATE"},
		"does not offer 4096 MiB with cpu 256":                         {task: "launch_type: FARGATE, cpu: .25 vCPU, memory: 4GB"},
		"cpu: must be 1024 or more for Windows":                        {task: fargate + "runtimePlatform: {operatingSystemFamily: WINDOWS_SERVER_2022_CORE}"},
		"sizeInGiB: 20 is not between":                                 {task: fargate + "ephemeralStorage: {sizeInGiB: 20}"},
		"containers[web].privileged: is not available on Fargate":      {fargate, "privileged: true"},
		"logDriver: syslog is not available on Fargate":                {fargate, "logConfiguration: {logDriver: syslog}"},
		"volumes[v].host.sourcePath: is not available on Fargate":      {task: fargate + "volumes: [{name: v, host: {sourcePath: /v}}]"},
	} {
		withECS(t, func(t *testing.T, f *fixture) {
			refused(f, ecs.EnsureTaskDefinition, bad.spec(t), ensure.ErrInvalid, "ecs task definition web", fragment)
			assert.Empty(t, f.Calls())
		})
	}
}

func TestTaskDefinitionFaultsComeTogether(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		refused(f, ecs.EnsureTaskDefinition, ecs.TaskDefinitionSpec{}, ensure.ErrInvalid, "family: is required", "containers: at least one is required")
		refused(f, ecs.EnsureTaskDefinition, ecs.TaskDefinitionSpec{Family: "a\nb", Containers: []types.ContainerDefinition{{
			Environment: []types.KeyValuePair{{Name: new("A"), Value: new("\xff")}},
		}}}, ensure.ErrInvalid,
			`definition a\nb`, "containers[0].name: is required", "containers[0].image: is required", "needs memory", "[A]: is not UTF-8")

		_, err := ecs.EnsureTaskDefinition(t.Context(), nil, web("a"), nil)
		requireKind(t, err, ensure.ErrInvalid, "client: is nil")
	})
}

func TestValuesThatWeDoNotKnowPass(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		spec := shorthand{
			"launch_type: FARGATE, networkMode: awsvpc, cpu: 65536, memory: 1GB",
			"logConfiguration: {logDriver: future}, linuxParameters: {tmpfs: [{containerPath: /t, size: 1}]}",
		}.spec(t)
		assert.Equal(t, ensure.Created, f.definition(spec).Action)
	})
}

func TestUnchangedTaskDefinitionCostsOneRequest(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		spec := web("web")
		spec.Tags = map[string]string{"a": "b"}
		check := func(revision int) {
			assert.Equal(t, []string{"DescribeTaskDefinition"}, f.requests(func() {
				result := f.definition(spec)
				assert.Equal(t, ensure.Unchanged, result.Action)
				assert.Equal(t, revision, result.Revision)
			}))
		}
		f.definition(spec)
		check(1)

		for range 4998 {
			_, err := f.client.RegisterTaskDefinition(t.Context(), &awsecs.RegisterTaskDefinitionInput{
				Family: new("web"), Memory: new("64"), ContainerDefinitions: spec.Containers,
			})
			require.NoError(t, err)
		}
		f.definition(spec)
		check(5000)
	})
}

func TestOnlyTheNewestRevisionCounts(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		for i, image := range []string{"a", "b", "a"} {
			assert.Equal(t, i+1, f.definition(web(image)).Revision)
		}
		plan, err := ecs.EnsureTaskDefinition(t.Context(), f.client, web("c"), dryRun)
		require.NoError(t, err)
		assert.Equal(t, ecs.TaskDefinitionResult{Report: plan.Report}, plan, "only ECS can number a revision")
	})
}

func TestReuseOlder(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		for _, image := range []string{"deep", "twice", "other", "twice", "gone"} {
			f.definition(web(image))
		}
		for i := range 120 {
			f.definition(web(strconv.Itoa(i)))
		}
		f.deregister("web", 5)
		for _, c := range []struct {
			image    string
			revision int
			action   ensure.Action
		}{{"deep", 1, ensure.Unchanged}, {"twice", 4, ensure.Unchanged}, {"gone", 126, ensure.Updated}} {
			spec := web(c.image)
			spec.ReuseOlder = true
			result := f.definition(spec)
			assert.Equal(t, c.revision, result.Revision)
			assert.Equal(t, c.action, result.Action)
		}

		spec := web("deep")
		spec.ReuseOlder = true
		f.Inject(ecstest.Fault{Operation: "ListTaskDefinitions", Code: "AccessDeniedException", Times: -1})
		refused(f, ecs.EnsureTaskDefinition, spec, nil, "AccessDenied")
	})
}

func TestPinnedRevision(t *testing.T) {
	pinned := func(image string, revision int) ecs.TaskDefinitionSpec {
		spec := web(image)
		spec.Revision = revision
		return spec
	}
	withECS(t, func(t *testing.T, f *fixture) {
		refused(f, ecs.EnsureTaskDefinition, pinned("a", 2), ensure.ErrRefused, "would be revision 1")
		assert.Equal(t, ensure.Created, f.definition(pinned("a", 1)).Action)
		assert.Equal(t, []string{"~ revision: 1 -> 2"}, changes(f.definition(pinned("a", 2)).Report))
		assert.Len(t, f.requests(func() { assert.Equal(t, ensure.Unchanged, f.definition(pinned("a", 1)).Action) }), 1)
		refused(f, ecs.EnsureTaskDefinition, pinned("b", 1), ensure.ErrImmutable, "containers[web].image")

		f.deregister("web", 2)
		refused(f, ecs.EnsureTaskDefinition, pinned("a", 2), ensure.ErrRefused, "INACTIVE")
		refused(f, ecs.EnsureTaskDefinition, pinned("a", 9), ensure.ErrRefused, "would be revision 3")
		_, err := f.client.DeleteTaskDefinitions(t.Context(), &awsecs.DeleteTaskDefinitionsInput{TaskDefinitions: []string{"web:2"}})
		require.NoError(t, err)
		refused(f, ecs.EnsureTaskDefinition, pinned("a", 9), ensure.ErrRefused, "would be revision 3")

		f.before("RegisterTaskDefinition", func() { f.definition(web("rival")) })
		result, err := ecs.EnsureTaskDefinition(t.Context(), f.client, pinned("b", 3), nil)
		requireKind(t, err, ensure.ErrConflict, "revision 4, not 3")
		assert.Equal(t, 4, result.Revision)
		assert.True(t, result.Changed())
	})
}

func TestPinnedRevisionSurvivesALostReplyAndAStaleRead(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		f.Lag(1)
		f.Inject(ecstest.Fault{Operation: "RegisterTaskDefinition", AfterActing: true})
		spec := web("a")
		spec.Revision = 1
		assert.Equal(t, ensure.Created, f.definition(spec).Action)
		assert.Len(t, f.writes(), 1)
	})
}

func TestTaskDefinitionTags(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		spec := web("a")
		spec.Tags = map[string]string{"theirs": "1", "old": "2", "mine": "3"}
		f.definition(spec)

		spec.Tags, spec.RemoveTags = map[string]string{"mine": "4"}, []string{"old", "absent"}
		assert.Equal(t, []string{"DescribeTaskDefinition", "UntagResource", "TagResource"}, f.requests(func() {
			result := f.definition(spec)
			assert.Equal(t, []string{"- tags[old]: 2", "~ tags[mine]: 3 -> 4"}, changes(result.Report))
			assert.Equal(t, 1, result.Revision)
		}))

		next := f.definition(web("b"))
		assert.Equal(t, []string{`~ containers[web].image: "a" -> "b"`}, changes(next.Report))
		tags, err := f.client.ListTagsForResource(t.Context(), &awsecs.ListTagsForResourceInput{ResourceArn: &next.ARN})
		require.NoError(t, err)
		assert.ElementsMatch(t, []types.Tag{{Key: new("mine"), Value: new("4")}, {Key: new("theirs"), Value: new("1")}}, tags.Tags)

		spec.Tags = map[string]string{}
		for i := range 49 {
			spec.Tags[strconv.Itoa(i)] = ""
		}
		refused(f, ecs.EnsureTaskDefinition, spec, ensure.ErrRefused, "there would be 51")
	})
}

func TestRemoveTaskDefinition(t *testing.T) {
	withECS(t, func(t *testing.T, f *fixture) {
		first := f.definition(web("a"))
		f.definition(web("b"))

		for _, bad := range []ecs.TaskDefinitionRemoval{
			{}, {Family: "web"}, {Revision: 1}, {ARN: "web"}, {ARN: "arn:aws:iam::1:role/web:1"}, {ARN: first.ARN, Revision: 2},
		} {
			f.refuses(func(opts *ensure.Options) error {
				_, err := ecs.RemoveTaskDefinition(t.Context(), f.client, bad, opts)
				return err
			}, ensure.ErrInvalid)
		}

		removed, err := ecs.RemoveTaskDefinition(t.Context(), f.client, ecs.TaskDefinitionRemoval{ARN: first.ARN}, nil)
		require.NoError(t, err)
		assert.Equal(t, "- ecs task definition web:1\n    ~ status: \"ACTIVE\" -> \"INACTIVE\"\n", removed.Diff())
		assert.Equal(t, types.TaskDefinitionStatusInactive, removed.TaskDefinition.Status)
		assert.Equal(t, ensure.Unchanged, f.deregister("web", 1).Action)
		assert.Equal(t, ensure.Unchanged, f.deregister("web", 9).Action)

		f.Inject(ecstest.Fault{Operation: "DeregisterTaskDefinition", AfterActing: true})
		assert.Equal(t, ensure.Removed, f.deregister("web", 2).Action)

		again := f.definition(web("b"))
		assert.Equal(t, ensure.Created, again.Action)
		assert.Equal(t, 3, again.Revision)
	})
}
