package ecstest

import (
	"strconv"
	"strings"
	"time"
)

const (
	region    = "us-east-1"
	accountID = "123456789012"
	arnPrefix = "arn:aws:ecs:" + region + ":" + accountID + ":"
)

// The states that resources go through.
const (
	active           = "ACTIVE"
	draining         = "DRAINING"
	inactive         = "INACTIVE"
	deleteInProgress = "DELETE_IN_PROGRESS"
)

// account is all that the server stores. Resources are kept as JSON, so that fields of any SDK
// version come back as they were sent.
type account struct {
	families  map[string]*family
	clusters  map[string]*cluster
	revisions map[string]object            // service revisions, by ARN
	tags      map[string]map[string]string // by ARN, for every resource that exists
	records   map[string]*record           // by ARN
	targets   map[string]*target           // by resource ID
	streams   map[string][]string          // the lines of each log stream, by its streamKey
	rollouts  []Rollout
	scripts   []Task
	lastID    int
	lastTime  int64 // in milliseconds
	lag       int
	strict    bool
}

func newAccount() account {
	a := account{
		families:  map[string]*family{},
		clusters:  map[string]*cluster{},
		revisions: map[string]object{},
		tags:      map[string]map[string]string{},
		records:   map[string]*record{},
		targets:   map[string]*target{},
		streams:   map[string][]string{},
	}
	a.createCluster(object{})
	return a
}

type operation struct {
	handle func(*account, object) (object, *Fault)
	limit  rateLimit
}

var operations = map[string]operation{
	"RegisterTaskDefinition":      {(*account).registerTaskDefinition, taskDefinitionWrite},
	"DeregisterTaskDefinition":    {(*account).deregisterTaskDefinition, taskDefinitionWrite},
	"DeleteTaskDefinitions":       {(*account).deleteTaskDefinitions, taskDefinitionDelete},
	"DescribeTaskDefinition":      {(*account).describeTaskDefinition, taskDefinitionRead},
	"ListTaskDefinitions":         {(*account).listTaskDefinitions, taskDefinitionRead},
	"CreateService":               {(*account).createService, serviceWrite},
	"UpdateService":               {(*account).updateService, serviceWrite},
	"DeleteService":               {(*account).deleteService, serviceWrite},
	"DescribeServices":            {(*account).describeServices, serviceRead},
	"DescribeServiceRevisions":    {(*account).describeServiceRevisions, revisionRead},
	"ListServiceDeployments":      {(*account).listServiceDeployments, deploymentRead},
	"DescribeServiceDeployments":  {(*account).describeServiceDeployments, deploymentRead},
	"StopServiceDeployment":       {(*account).stopServiceDeployment, serviceWrite},
	"ContinueServiceDeployment":   {(*account).continueServiceDeployment, serviceWrite},
	"ListServices":                {(*account).listServices, serviceRead},
	"CreateCluster":               {(*account).createCluster, clusterWrite},
	"DeleteCluster":               {(*account).deleteCluster, clusterWrite},
	"UpdateCluster":               {(*account).updateCluster, clusterWrite},
	"PutClusterCapacityProviders": {(*account).putClusterCapacityProviders, clusterWrite},
	"CreateCapacityProvider":      {(*account).createCapacityProvider, clusterWrite},
	"DescribeCapacityProviders":   {(*account).describeCapacityProviders, clusterRead},
	"CreateExpressGatewayService": {(*account).createExpressGatewayService, serviceWrite},
	"RunTask":                     {(*account).runTask, taskWrite},
	"StopTask":                    {(*account).stopTask, taskWrite},
	"ListTasks":                   {(*account).listTasks, taskRead},
	"DescribeTasks":               {(*account).describeTasks, taskRead},
	"DescribeClusters":            {(*account).describeClusters, clusterRead},
	"ListClusters":                {(*account).listClusters, clusterRead},
	"TagResource":                 {(*account).tagResource, tagWrite},
	"UntagResource":               {(*account).untagResource, tagWrite},
	"ListTagsForResource":         {(*account).listTagsForResource, tagRead},
}

// page returns one page of arns under key.
func page(key string, arns []string, in object, defaultSize int) (object, *Fault) {
	const maxSize = 100
	size := defaultSize
	if in.has("maxResults") {
		size = in.number("maxResults")
	}
	if size < 1 || size > maxSize {
		return nil, invalidParameter("maxResults must be between 1 and %d.", maxSize)
	}
	start := 0
	if token := in.text("nextToken"); token != "" {
		var err error
		if start, err = strconv.Atoi(token); err != nil || start < 0 {
			return nil, invalidParameter("Invalid nextToken.")
		}
	}
	start = min(start, len(arns))
	end := min(start+size, len(arns))
	output := object{key: append([]string{}, arns[start:end]...)}
	if end < len(arns) {
		output["nextToken"] = strconv.Itoa(end)
	}
	return output, nil
}

func missing(arn string) object { return object{"arn": arn, "reason": "MISSING"} }

// lastSegment returns the name at the end of an ARN, or a name as it is.
func lastSegment(arn string) string { return arn[strings.LastIndexByte(arn, '/')+1:] }

// expandRole turns a role's name into its ARN.
func expandRole(o object, key string) {
	if role := o.text(key); role == "" {
		delete(o, key)
	} else if !strings.HasPrefix(role, "arn:") {
		o[key] = "arn:aws:iam::" + accountID + ":role/" + strings.TrimPrefix(role, "/")
	}
}

// now never gives one time twice, so that order shows on a clock that stands still.
func (a *account) now() float64 {
	const gap = 2 // the SDK may round a millisecond away
	a.lastTime = max(time.Now().UnixMilli(), a.lastTime+gap)
	return float64(a.lastTime) / 1000
}
