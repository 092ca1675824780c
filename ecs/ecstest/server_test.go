package ecstest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure/ecs/ecstest"
)

const (
	registerWeb = `RegisterTaskDefinition {"family": "web", "memory": "512", "containerDefinitions": [{"name": "web", "image": "a"}]}`
	registerEFS = `RegisterTaskDefinition {"family": "efs", "memory": "512", "networkMode": "awsvpc",
		"volumes": [{"name": "v", "efsVolumeConfiguration": {}}], "containerDefinitions": [{"name": "web", "image": "a"}]}`
	createWeb   = `CreateService {"serviceName": "web", "taskDefinition": "web", "desiredCount": 1}`
	describeWeb = `DescribeServices {"services": ["web"]}`
	deleteWeb   = `DeleteService {"service": "web", "force": true}`
)

func start(t *testing.T) *ecstest.Server {
	t.Helper()
	server := ecstest.NewServer()
	t.Cleanup(server.Close)
	return server
}

// send makes requests of the form "Operation {json}", and returns the reply to the last.
func send(server *ecstest.Server, requests ...string) string {
	var reply *httptest.ResponseRecorder
	for _, text := range requests {
		operation, body, _ := strings.Cut(text, " ")
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		request.Header.Set("X-Amz-Target", "AmazonEC2ContainerServiceV20141113."+operation)
		reply = httptest.NewRecorder()
		server.ServeHTTP(reply, request)
	}
	return reply.Body.String()
}

// Each script ends in a reply that holds its key.
func TestBehaviour(t *testing.T) {
	update := func(members string) string { return `UpdateService {"service": "web", ` + members + `}` }
	create := func(members string) string { return strings.Replace(createWeb, "{", "{"+members+",", 1) }
	createEFS := func(members string) string {
		return strings.Replace(create(members), `"taskDefinition": "web"`, `"taskDefinition": "efs"`, 1)
	}
	const deregister = `DeregisterTaskDefinition {"taskDefinition": "web:1"}`
	const remove = `DeleteTaskDefinitions {"taskDefinitions": ["web:1"]}`
	for want, script := range map[string][]string{
		"Unable to describe task definition": {deregister, `DescribeTaskDefinition {"taskDefinition": "web"}`},
		"Revision is missing":                {`DeregisterTaskDefinition {"taskDefinition": "web"}`},
		"still in ACTIVE status":             {remove},
		`"revision":2`:                       {deregister, remove, registerWeb},
		`"taskDefinitionArns":[]`:            {`ListTaskDefinitions {"familyPrefix": "we"}`},
		"any essential container":            {`RegisterTaskDefinition {"family": "a"}`},
		"must match":                         {strings.Replace(registerEFS, `"image"`, `"portMappings": [{"containerPort": 1, "hostPort": 2}], "image"`, 1)},
		"must not start with 'aws:'":         {create(`"tags": [{"key": "aws:a"}]`)},
		"ResourceNotFoundException":          {`TagResource {"resourceArn": "arn"}`},

		`"reason":"MISSING"`:             {describeWeb},
		"ClusterNotFoundException":       {`DeleteCluster {"cluster": "default"}`, describeWeb},
		"ClusterContainsServices":        {createWeb, `DeleteCluster {"cluster": "default"}`},
		`"activeServicesCount":1`:        {createWeb, `DescribeClusters {"include": ["SETTINGS", "TAGS", "CONFIGURATIONS"]}`},
		`cluster/a","arn`:                {`CreateCluster {"clusterName": "a"}`, `ListClusters {}`},
		"TaskDefinition is inactive":     {deregister, strings.Replace(createWeb, `"web", "d`, `"web:1", "d`, 1)},
		"not idempotent":                 {createWeb, createWeb},
		`"status":"ACTIVE"`:              {create(`"clientToken": "t"`), create(`"clientToken": "t"`)},
		"scaled above 0":                 {createWeb, `DeleteService {"service": "web"}`},
		"still Draining":                 {createWeb, deleteWeb, createWeb},
		`"status":"DRAINING"`:            {createWeb, deleteWeb, describeWeb, describeWeb},
		`"status":"INACTIVE"`:            {createWeb, deleteWeb, describeWeb, describeWeb, describeWeb},
		`"serviceArns":[]`:               {createWeb, deleteWeb, `ListServices {}`},
		"ServiceNotActiveException":      {createWeb, deleteWeb, update(`"desiredCount": 1`)},
		"ServiceNotFoundException":       {update(`"desiredCount": 1`)},
		"must force a new deployment":    {createWeb, update(`"capacityProviderStrategy": [{"capacityProvider": "a"}]`)},
		"with a CODE_DEPLOY deployment":  {create(`"deploymentController": {"type": "CODE_DEPLOY"}`), update(`"taskDefinition": "web"`)},
		"must be provided":               {registerEFS, createEFS(`"launchType": "FARGATE"`)},
		"TaskDefinitionIncompatibility":  {registerEFS, createEFS(`"platformVersion": "1.3.0", "networkConfiguration": {}`)},
		`"id":"ecs-svc/000000000000000`:  {createWeb},
		`"maximumPercent":150,"minimumH`: {create(`"deploymentConfiguration": {"maximumPercent": 150}`), update(`"deploymentConfiguration": {}`)},

		"UnknownOperationException": {"StartTask {}"},
		"SerializationException":    {"ListClusters ["},
	} {
		t.Run(want, func(t *testing.T) {
			assert.Contains(t, send(start(t), append([]string{registerWeb}, script...)...), want)
		})
	}
}

func TestRegistrationFillsDefaultsAndReorders(t *testing.T) {
	var reply struct{ TaskDefinition map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(send(start(t), `RegisterTaskDefinition {
		"family": "web", "cpu": "0.25 vCPU", "memory": "1GB", "taskRoleArn": "app", "volumes": [{"name": "v"}], "future": 1,
		"containerDefinitions": [{"name": "web", "image": "a", "portMappings": [{"containerPort": 80}],
			"healthCheck": {"command": ["a", "b"]}, "environment": [{"name": "A", "value": ""}, {"name": "B", "value": "b"}, {"name": "C"}]}]}`)), &reply))
	for key, want := range map[string]string{
		"cpu": `"256"`, "memory": `"1024"`, "taskRoleArn": `"arn:aws:iam::123456789012:role/app"`,
		"volumes": `[{"name": "v", "host": {}}]`, "future": "1",
		"containerDefinitions": `[{"name": "web", "image": "a", "cpu": 0, "essential": true, "versionConsistency": "enabled",
			"portMappings": [{"containerPort": 80, "hostPort": 0, "protocol": "tcp"}],
			"healthCheck": {"command": ["a", "b"], "interval": 30, "timeout": 5, "retries": 3},
			"environment": [{"name": "B", "value": "b"}, {"name": "A", "value": ""}], "mountPoints": [], "volumesFrom": [], "systemControls": []}]`,
	} {
		assert.JSONEq(t, want, string(reply.TaskDefinition[key]), key)
	}
	assert.NotContains(t, reply.TaskDefinition, "networkMode")
}

func TestPaging(t *testing.T) {
	server := start(t)
	for range 250 {
		send(server, registerWeb)
	}
	var firsts []string
	pages := awsecs.NewListTaskDefinitionsPaginator(server.Client(), &awsecs.ListTaskDefinitionsInput{Sort: types.SortOrderDesc})
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		_, first, _ := strings.Cut(page.TaskDefinitionArns[0], "/")
		firsts = append(firsts, fmt.Sprint(first, " ", len(page.TaskDefinitionArns)))
	}
	assert.Equal(t, []string{"web:250 100", "web:150 100", "web:50 50"}, firsts)
}

func TestThrottle(t *testing.T) {
	server := start(t)
	server.Throttle()
	synctest.Test(t, func(t *testing.T) {
		for range 20 {
			require.NotContains(t, send(server, registerWeb), "Rate exceeded")
		}
		require.Contains(t, send(server, registerWeb), "Rate exceeded")
		require.NotContains(t, send(server, describeWeb), "Rate exceeded")
		time.Sleep(time.Second)
		require.Contains(t, send(server, registerWeb), `"revision":21`)
		require.Contains(t, send(server, registerWeb), "Rate exceeded")
	})
}

func TestLag(t *testing.T) {
	server := start(t)
	server.Lag(1)
	assert.Contains(t, send(server, registerWeb, createWeb, describeWeb), "MISSING")
	assert.Contains(t, send(server, `UpdateService {"service": "web", "desiredCount": 2}`, describeWeb), `"desiredCount":1`)
	assert.Contains(t, send(server, describeWeb), `"desiredCount":2`)
}

func TestFaultsAndCalls(t *testing.T) {
	server := start(t)
	list := func() error {
		_, err := server.Client().ListClusters(t.Context(), nil)
		return err
	}
	server.Inject(ecstest.Fault{Operation: "CreateCluster", Code: "AccessDeniedException"})
	server.Inject(ecstest.Fault{Code: "ServerException", Times: 2})
	require.NoError(t, list(), "the SDK's third attempt passes")
	assert.Len(t, server.Calls(), 3)

	server.ResetCalls()
	_, err := server.Client().CreateCluster(t.Context(), nil)
	require.ErrorAs(t, err, new(*types.AccessDeniedException))
	assert.Equal(t, []ecstest.Call{{Operation: "CreateCluster", Write: true, Input: json.RawMessage("{}")}}, server.Calls())

	server.Inject(ecstest.Fault{Times: -1})
	require.ErrorContains(t, list(), "EOF")
	server.ClearFaults()
	require.NoError(t, list())
}

func TestStrictRefusals(t *testing.T) {
	register := func(task, container string) string {
		return `RegisterTaskDefinition {"family": "a", "memory": "512", ` + task + ` "containerDefinitions": [{` + container + ` "name": "a", "image": "a"}]}`
	}
	const fargate = `"requiresCompatibilities": ["FARGATE"], "networkMode": "awsvpc", "cpu": "256",`
	create := func(members string) string { return strings.Replace(createWeb, "{", "{"+members+",", 1) }
	const deregister = `DeregisterTaskDefinition {"taskDefinition": "web:1"}`
	for want, script := range map[string][]string{
		"stop timeout of less than 120": {register(fargate, `"stopTimeout": 121,`)},
		"not a valid log driver":        {register(fargate, `"logConfiguration": {"logDriver": "json-file"},`)},
		"When networkMode=host":         {register(`"networkMode": "host",`, `"portMappings": [{"containerPort": 1, "hostPort": 2}],`)},
		"process of being deleted":      {deregister, `DeleteTaskDefinitions {"taskDefinitions": ["web:1"]}`, deregister},
		"token longer than 36":          {create(`"clientToken": "` + strings.Repeat("t", 37) + `"`)},
		"lesser than 0":                 {createWeb, `UpdateService {"service": "web", "desiredCount": -1}`},
		"ServerException":               {createWeb, `UpdateService {"service": "web", "monitoring": {}}`},
		"the FARGATE launch type":       {`CreateService {"serviceName": "d", "taskDefinition": "web", "schedulingStrategy": "DAEMON", "launchType": "FARGATE"}`},
		"startedBy with other":          {`ListTasks {"startedBy": "a", "family": "web"}`},
		"are inconsistent":              {`CreateCluster {"clusterName": "default", "capacityProviders": ["FARGATE"]}`},
		"not model count of RunTask":    {`RunTask {"taskDefinition": "web", "count": 2}`},
	} {
		t.Run(want, func(t *testing.T) {
			script = append([]string{registerWeb}, script...)
			assert.NotContains(t, send(start(t), script...), "__type", "only the strict mode refuses it")
			strict := start(t)
			strict.Strict()
			assert.Contains(t, send(strict, script...), want)
		})
	}
}

func TestListTasksByStartedBy(t *testing.T) {
	server := start(t)
	send(server, registerWeb, createWeb, `RunTask {"taskDefinition": "web", "startedBy": "other"}`)
	run, err := server.Client().RunTask(t.Context(), &awsecs.RunTaskInput{TaskDefinition: new("web"), StartedBy: new("migration")})
	require.NoError(t, err)
	listed, err := server.Client().ListTasks(t.Context(), &awsecs.ListTasksInput{StartedBy: new("migration")})
	require.NoError(t, err)
	assert.Equal(t, []string{*run.Tasks[0].TaskArn}, listed.TaskArns)
}

func TestRepeatedClientTokens(t *testing.T) {
	server := start(t)
	const run = `RunTask {"taskDefinition": "web", "clientToken": "t"}`
	first := send(server, registerWeb, run)
	assert.Equal(t, first, send(server, run))
	assert.Contains(t, send(server, strings.Replace(run, `"web"`, `"web:1"`, 1)), "ConflictException")
	assert.Equal(t, 1, strings.Count(send(server, "ListTasks {}"), ":task/"))

	create := strings.Replace(createWeb, "{", `{"clientToken": "t", "tags": [{"key": "a", "value": "first"}],`, 1)
	assert.Contains(t, send(server, create, strings.Replace(create, "first", "second", 1)), `"value":"first"`)
	assert.Contains(t, send(server, strings.Replace(create, `"desiredCount": 1`, `"desiredCount": 2`, 1)), "not idempotent")
}

func TestWhatManagedModesOwn(t *testing.T) {
	server := start(t)
	assert.Contains(t, send(server, `CreateCapacityProvider {"name": "m", "managedInstancesProvider": {}}`, "DescribeClusters {}"), `"capacityProviders":["m"]`)
	assert.Contains(t, send(server, `PutClusterCapacityProviders {"capacityProviders": ["m"]}`), "Cannot associate Managed Instances")

	described := send(server, `CreateExpressGatewayService {"serviceName": "web", "primaryContainer": {"image": "a"}}`, describeWeb)
	assert.Equal(t, 1, strings.Count(described, `"taskDefinition"`), "only the deployment has it")
	assert.Contains(t, send(server, `UpdateService {"service": "web", "loadBalancers": []}`), "UpdateExpressGatewayService")
	assert.Contains(t, send(server, deleteWeb), "use DeleteExpressGatewayService")
}
