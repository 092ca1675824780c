package ecs_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs"
)

const (
	definitionMembers = `
  "family": "web",
  "cpu": "256",
  "networkMode": "awsvpc",
  "taskRoleArn": "app",
  "requiresCompatibilities": ["FARGATE"],
  "containerDefinitions": [{
    "name": "web", "image": "<replace-me>", "memory": 300, "essential": true,
    "environment": [{"name": "PORT", "value": "8080"}, {"name": "V", "value": "1.10"}, {"name": "TEXT", "value": "é/😀"}],
    "logConfiguration": {"logDriver": "awslogs", "options": {"Create_Group": "true"}}
  }]`
	tagsMember      = `"tags": [{"key": "Team", "value": "a"}]`
	cleanDefinition = "{" + definitionMembers + ",\n  " + tagsMember + "\n}\n"

	playbookDefinition = `---
state: present
family: web
cpu: 256
network_mode: awsvpc
task_role_arn: app
launch_type: FARGATE
tags: {Team: a}
containers:
  - <<: &defaults {memory: "300", essential: yes, name: overridden}
    name: web
    image: <replace-me>
    environment:
      - {name: PORT, value: 8080}
      - {name: V, value: 1.10}
      - name: TEXT
        value: é/😀
    log_configuration: {log_driver: awslogs, options: {Create_Group: true}}
---
`
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func definitionForms() map[string]string {
	response := `"taskDefinitionArn": "arn", "revision": 7, "status": "ACTIVE", "compatibilities": ["EC2"], "registeredBy": "me", `
	forms := map[string]string{
		"input": cleanDefinition,
		"described": `{"taskDefinition": {` + response + `"registeredAt": "2026-01-02T03:04:05+00:00",` + definitionMembers +
			`}, "tags": [{"key": "Team", "value": "a"}, {"key": "aws:cloudformation:stack-name", "value": "s"}]}`,
		"described, with numeric times": `{` + tagsMember + `, "taskDefinition": {` + response + `"registeredAt": 1.7e9,` + definitionMembers + `}}`,
		"old console": `{"ipcMode": null, "volumes": [], "requiresAttributes": [{"targetId": null, "name": "a"}], ` + response + tagsMember + `,` +
			strings.Replace(definitionMembers, `"name": "web",`, `"name": "web", "ulimits": null, "mountPoints": [], "linuxParameters": null,`, 1) + `}`,
		"numbers for strings": strings.NewReplacer(`"256"`, `256`, `"8080"`, `8080`, `"1.10"`, `1.10`, `"true"`, `true`).Replace(cleanDefinition),
		"strings for numbers": strings.NewReplacer(`300`, `"300"`, `: true`, `: "true"`).Replace(cleanDefinition),
		"escapes":             strings.Replace(cleanDefinition, "é/😀", `\u00e9\/\ud83d\ude00`, 1),
		"tabs":                strings.ReplaceAll(cleanDefinition, "  ", "\t"),
		"playbook":            playbookDefinition,
		"CloudFormation": `
Family: web
Cpu: 256
NetworkMode: awsvpc
TaskRoleArn: app
RequiresCompatibilities: [FARGATE]
Tags: [{Key: Team, Value: a}]
ContainerDefinitions:
  - Name: web
    Image: <replace-me>
    Memory: 300.0
    Essential: True
    Environment: [{Name: PORT, Value: 8080}, {Name: V, Value: 1.10}, {Name: TEXT, Value: "é/😀"}]
    LogConfiguration: {LogDriver: awslogs, Options: {Create_Group: "true"}}`,
	}
	for name, text := range map[string]string{"JSON": cleanDefinition, "YAML": playbookDefinition} {
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		forms[name+" with CRLF"] = crlf
		forms[name+" with a BOM"] = "\ufeff" + text
		forms[name+" in UTF-16LE"] = inUTF16(crlf, binary.LittleEndian)
		forms[name+" in UTF-16BE"] = inUTF16(text, binary.BigEndian)
	}
	return forms
}

func TestTaskDefinitionForms(t *testing.T) {
	want := ecs.TaskDefinitionSpec{
		Family: "web", CPU: "256", NetworkMode: "awsvpc", TaskRoleARN: "app",
		RequiresCompatibilities: []types.Compatibility{"FARGATE"},
		Tags:                    map[string]string{"Team": "a"},
		Containers: []types.ContainerDefinition{{
			Name: new("web"), Image: new("<replace-me>"), Memory: new(int32(300)), Essential: new(true),
			Environment: []types.KeyValuePair{
				{Name: new("PORT"), Value: new("8080")}, {Name: new("V"), Value: new("1.10")}, {Name: new("TEXT"), Value: new("é/😀")},
			},
			LogConfiguration: &types.LogConfiguration{LogDriver: "awslogs", Options: map[string]string{"Create_Group": "true"}},
		}},
	}
	for name, text := range definitionForms() {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, parseDefinition(t, text)) })
	}
}

func TestTaskDefinitionKeys(t *testing.T) {
	assert.Equal(t, ecs.TaskDefinitionSpec{Revision: 3, ExecutionRoleARN: "run"},
		parseDefinition(t, "revision: 3\nexecution_role_arn: run\nnetwork_mode: default"))

	gpu := parseDefinition(t, "containers: [{resourceRequirements: [{sharingStrategy: {nvidiaMps: {memory: 2}}}]}]")
	assert.Equal(t, &types.SharingStrategyMemberNvidiaMps{Value: types.NvidiaMpsAllocation{Memory: new(int32(2))}},
		gpu.Containers[0].ResourceRequirements[0].SharingStrategy)

	for _, text := range []string{"yes", "010", "0x1F", "1e3", "1_000", "2026-01-02", "12:30", "TRUE"} {
		spec := parseDefinition(t, "containers:\n- environment:\n  - value: "+text)
		assert.Equal(t, text, *spec.Containers[0].Environment[0].Value)
	}
}

const (
	serviceMembers = `"serviceName": "web", "taskDefinition": "web:1", "desiredCount": 2, "launchType": "FARGATE",
		"platformVersion": "1.4.0", "loadBalancers": [],
		"networkConfiguration": {"awsvpcConfiguration": {"subnets": ["a"], "securityGroups": ["g"], "assignPublicIp": "ENABLED"}}`
	connectMember = `"serviceConnectConfiguration": {"enabled": true}`
)

func serviceForms() map[string]string {
	described := `{"serviceArn": "arn", "clusterArn": "prod", "status": "ACTIVE", "runningCount": 2, "createdAt": 1.7e9, "events": [{"id": "1"}],
		"roleArn": "arn:aws:iam::1:role/aws-service-role/ecs.amazonaws.com/AWSServiceRoleForECS", "tags": [],
		"deployments": [{"status": "ACTIVE", "volumeConfigurations": [{}]}, {"status": "PRIMARY", ` + connectMember + `}], ` + serviceMembers + `}`
	input := `{"cluster": "prod", "clientToken": "t", "role": null, ` + connectMember + `, ` + serviceMembers + `}`
	return map[string]string{
		"create input": input,
		"update input": strings.Replace(input, `"serviceName"`, `"forceNewDeployment": false, "service"`, 1),
		"UTF-16":       inUTF16(input, binary.LittleEndian),
		"described":    `{"services": [` + described + `], "failures": []}`,
		"created":      `{"service": ` + described + `}`,
		"playbook": `
state: present
name: web
cluster: prod
task_definition: web:1
desired_count: "2"
launch_type: FARGATE
platform_version: 1.4.0
load_balancers: []
service_connect_configuration: {enabled: yes}
network_configuration: {subnets: [a], security_groups: [g], assign_public_ip: yes}`,
	}
}

func TestServiceForms(t *testing.T) {
	want := ecs.ServiceSpec{
		Cluster: "prod", Name: "web", TaskDefinition: "web:1", DesiredCount: new(2), LaunchType: "FARGATE", PlatformVersion: "1.4.0",
		LoadBalancers:               []types.LoadBalancer{},
		ServiceConnectConfiguration: &types.ServiceConnectConfiguration{Enabled: true},
		NetworkConfiguration: &types.NetworkConfiguration{AwsvpcConfiguration: &types.AwsVpcConfiguration{
			Subnets: []string{"a"}, SecurityGroups: []string{"g"}, AssignPublicIp: "ENABLED",
		}},
	}
	for name, text := range serviceForms() {
		t.Run(name, func(t *testing.T) {
			spec, err := ecs.ParseService([]byte(text))
			require.NoError(t, err)
			assert.Equal(t, want, spec)
		})
	}
}

func TestServiceKeys(t *testing.T) {
	for text, want := range map[string]types.AssignPublicIp{"yes": "ENABLED", "true": "ENABLED", "no": "DISABLED", "False": "DISABLED"} {
		spec := webService(t, "network_configuration: {assign_public_ip: "+text+"}")
		assert.Equal(t, want, spec.NetworkConfiguration.AwsvpcConfiguration.AssignPublicIp)
	}
	assert.Nil(t, webService(t, "serviceArn: arn, schedulingStrategy: DAEMON, desiredCount: 4").DesiredCount)
}

func aliasBomb(leaf string) string {
	var text strings.Builder
	text.WriteString("a0: &a0 " + leaf + "\n")
	for i := 1; i < 12; i++ {
		fmt.Fprintf(&text, "a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text.String()
}

// badFiles maps what an error must say to a file that causes it. No error may show "hunter2".
func badFiles() map[string]string {
	return map[string]string{
		`containers[0]: line 3: unknown key "imgae"; the nearest known key is "image"`:   "containers:\n- name: a\n  imgae: b",
		`unknown key "env"; the nearest known key is "environment"`:                      "containers: [{env: null}]",
		`line 2: unknown key "extra"`:                                                    "taskDefinition: {family: a}\nextra: 1",
		`unknown key "a\x1b"`:                                                            `{"a\u001b": 1}`,
		`line 3: the key "cpu" is repeated from line 2`:                                  "{\n\"cpu\": 1,\n\"cpu\": 2}",
		`line 2: the key "a" is repeated from line 1`:                                    "tags: {a: 1,\n  a: 2}",
		`line 2: the key "containerDefinitions" repeats "containers"`:                    "containers: []\ncontainerDefinitions: []",
		`the tag "a" is repeated`:                                                        "tags: [{key: a}, {key: a}]",
		"each item must have a key, a value and nothing else":                            "tags: [{key: a, valeu: b}]",
		"containers: line 1: expected a list, found a mapping":                           "containers: {name: a}",
		"containers[0].environment[0]: line 1: expected a mapping, found a single value": "containers: [{environment: [PASSWORD=hunter2]}]",
		"containers[0].command[1]: line 1: the value is missing":                         "containers: [{command: [a, null]}]",
		`containers[0].cpu: line 1: "lots" is not a number`:                              "containers: [{cpu: lots}]",
		"containers[0].memory: line 1: 1.5 is not a whole number":                        "containers: [{memory: 1.5}]",
		"containers[0].memory: line 1: 99999999999 is out of range":                      "containers: [{memory: 99999999999}]",
		`"maybe" is not true or false`:                                                   "containers: [{essential: maybe}]",
		`expected exactly one of the keys ["nvidiaMps"]`:                                 "containers: [{resourceRequirements: [{sharingStrategy: {other: 1}}]}]",
		"call RemoveTaskDefinition":                                                      "state: absent",
		"line 3: the file has several documents":                                         "family: a\n---\nfamily: b",
		"line 2: the file has several documents":                                         "{\"family\": \"a\"}\n{\"family\": \"b\"}",
		"the file is empty":                                                              "\ufeff# nothing\n",
		"file is empty":                                                                  "",
		"bare list":                                                                      `[{"name": "web"}]`,
		"expected a mapping, found a single value":                                       "hunter2",
		"remove the comma":                                                               "{\"family\": \"a\",\n}",
		"JSON has no comments":                                                           "{\n// note\n\"family\": \"a\"}",
		"line 2: this is not valid JSON":                                                 "{\"family\": \"a\"\n\"cpu\": \"hunter2\"}",
		"unexpected end of JSON":                                                         `{"family": "a`,
		"not valid YAML or JSON: line 2":                                                 "family: a\ncpu: b: hunter2",
		"line 2: an alias has no anchor":                                                 "family: a\ncpu: *hunter2",
		"tags such as !Ref":                                                              "family: !hunter2 a",
		"such as !Ref and":                                                               "family: !!hunter2",
		"starts with &":                                                                  "family: &hunter2",
		"starts with #":                                                                  "family: #hunter2\ncpu: 1",
		"an unknown key has no value":                                                    "containers: [{environment: [{value: a,hunter2}]}]",
		"functions such as Ref":                                                          "Tags: {Ref: MyTags}",
		"taskDefinition: line 1: there is nothing in it":                                 `{"taskDefinition": {}}`,
		"line 1: this is not valid JSON":                                                 "// note\n{}",
		"cannot be indented with tabs":                                                   "containers:\n\t- name: a",
		"fill in the template":                                                           "family: {{ name }}",
		"<< needs a mapping":                                                             "<<: 1",
		"line 2: this is not UTF-8":                                                      "cpu: 1\nfamily: caf\xe9",
		"line 1: this is not UTF-8":                                                      inUTF16("family: a", binary.LittleEndian)[2:],
		"UTF-16 but is damaged":                                                          inUTF16("family: a", binary.LittleEndian) + "x",
		"the limit is 1 MiB":                                                             "family: " + strings.Repeat("a", 1<<20),
		"nested deeper than the limit of 32":                                             strings.Repeat(`{"a":`, 100_000),
		"deeper than the limit of 32":                                                    "a: &a [*a]",
		"limit of 100000 values":                                                         aliasBomb("x"),
		"limit of 1 MiB, counting what aliases expand to":                                aliasBomb(strings.Repeat("x", 100_000)),
	}
}

func TestBadFiles(t *testing.T) {
	for fragment, text := range badFiles() {
		t.Run(fragment, func(t *testing.T) {
			spec, err := ecs.ParseTaskDefinition([]byte(text))
			requireKind(t, err, ensure.ErrInvalid, fragment)
			assert.NotContains(t, err.Error(), "hunter2")
			assert.Zero(t, spec)
		})
	}
}

func TestBadServiceFiles(t *testing.T) {
	for fragment, text := range map[string]string{
		"call RemoveService":                       "state: deleting",
		"would redeploy on every call":             "force_new_deployment: yes",
		"enabled is required":                      "serviceConnectConfiguration: {namespace: a}",
		"found 2 and 0":                            `{"services": [{}, {}]}`,
		"found 0 and 1":                            `{"services": [], "failures": [{"reason": "MISSING"}]}`,
		`the nearest known key is "subnets"`:       "network_configuration: {security_groups: [g], subnet: a}",
		`nearest known key is "platformVersion"; `: "platform: 1.4.0\ndesired_count: many",
	} {
		_, err := ecs.ParseService([]byte(text))
		requireKind(t, err, ensure.ErrInvalid, fragment)
	}
}

// fuzz checks that any input is either refused in plain words, or read alike with a BOM before it.
func fuzz[Spec any](f *testing.F, parse func([]byte) (Spec, error), forms map[string]string) {
	for _, seeds := range []map[string]string{forms, badFiles()} {
		for _, text := range seeds {
			if len(text) < 4096 {
				f.Add([]byte(text))
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		spec, err := parse(data)
		if err != nil {
			require.ErrorIs(t, err, ensure.ErrInvalid)
			require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), "%q", err)
			return
		}
		if data[0] < unicode.MaxASCII {
			again, err := parse(append([]byte("\ufeff"), data...))
			require.NoError(t, err)
			require.Equal(t, spec, again)
		}
	})
}

func FuzzParseTaskDefinition(f *testing.F) { fuzz(f, ecs.ParseTaskDefinition, definitionForms()) }

func FuzzParseService(f *testing.F) { fuzz(f, ecs.ParseService, serviceForms()) }
