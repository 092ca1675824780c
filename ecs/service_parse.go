package ecs

import (
	"reflect"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure/internal/datafile"
)

// ParseService reads a spec from JSON or YAML: the input of create-service or update-service, the
// output of describe-services for one service, CloudFormation's properties, or the arguments of
// Ansible's ecs_service. It reads them as [ParseTaskDefinition] does, with the same limits.
//
// An empty list stays empty, and so clears that setting. A clientToken is skipped, since
// [EnsureService] makes its own.
func ParseService(data []byte) (ServiceSpec, error) {
	return parse[ServiceSpec](data, "service")
}

// serviceForm is the datafile.Form of a ServiceSpec.
type serviceForm struct{}

func (serviceForm) Rewrite(d *datafile.Decoder, root *datafile.Node) (*datafile.Node, datafile.Dialect) {
	root = unwrapService(d, root)
	response := root.Get("serviceArn") != nil
	if response {
		rewriteServiceResponse(root)
	}
	root.Drop("serviceArn", "status", "runningCount", "pendingCount", "platformFamily", "createdAt", "createdBy",
		"deployments", "taskSets", "events", "currentServiceDeployment", "currentServiceRevisions",
		"resourceManagementType", "clientToken")
	rewriteTags(d, root, response)

	dropState(d, root, "RemoveService")
	if force := root.Get("forceNewDeployment"); force != nil {
		if forced, ok := force.Bool(); forced || !ok {
			d.Faultf(force, force.Key, "a spec is a state, and this would redeploy on every call; remove it")
		}
	}
	root.Drop("forceNewDeployment")
	rewriteNetwork(root.Get("networkConfiguration"))

	requireSwitch(d, root.Get("serviceConnectConfiguration"), "enabled")
	for _, block := range []string{"deploymentCircuitBreaker", "alarms", "earlySuccessCriteria"} {
		requireSwitch(d, root.Get("deploymentConfiguration").Get(block), "enable")
	}
	return root, dialect()
}

// Switches names the fields that Rewrite requires, so that a block that is off is written with its switch.
func (serviceForm) Switches() map[reflect.Type]string {
	return map[reflect.Type]string{
		reflect.TypeFor[types.ServiceConnectConfiguration]():    "Enabled",
		reflect.TypeFor[types.DeploymentCircuitBreaker]():       "Enable",
		reflect.TypeFor[types.DeploymentAlarms]():               "Enable",
		reflect.TypeFor[types.DeploymentEarlySuccessCriteria](): "Enable",
	}
}

// requireSwitch refuses a block without its switch, which a spec cannot tell from off.
func requireSwitch(d *datafile.Decoder, block *datafile.Node, key string) {
	if block.Is(datafile.Mapping) && block.Get(key) == nil {
		d.Faultf(block, block.Key, "%s is required; leaving it out would turn this off", key)
	}
}

func unwrapService(d *datafile.Decoder, root *datafile.Node) *datafile.Node {
	if inner := root.Get("service"); inner.Is(datafile.Mapping) {
		return unwrap(d, root, inner, inner)
	}
	list := root.Get("services")
	if !list.Is(datafile.List) {
		return root
	}
	if len(list.Children) != 1 || len(root.Get("failures").Items()) > 0 {
		d.Faultf(list, list.Key, "expected one service and no failures, found %d and %d",
			len(list.Children), len(root.Get("failures").Items()))
		return &datafile.Node{}
	}
	root.Drop("failures")
	return unwrap(d, root, list, list.Children[0])
}

// rewriteServiceResponse turns a description into the request that would make the same service.
func rewriteServiceResponse(service *datafile.Node) {
	for _, deployment := range service.Get("deployments").Items() {
		if deployment.Get("status").Value() != "PRIMARY" {
			continue
		}
		for _, key := range []string{"taskDefinition", "serviceConnectConfiguration", "volumeConfigurations", "vpcLatticeConfigurations"} {
			if entry := deployment.Get(key); entry != nil && service.Get(key) == nil {
				service.Drop(key) // it may be there as null
				service.Children = append(service.Children, entry)
			}
		}
	}
	// ECS reports these, but refuses to be given them.
	service.Drop("version")
	if service.Get("schedulingStrategy").Value() == string(types.SchedulingStrategyDaemon) {
		service.Drop("desiredCount")
	}
	if strings.Contains(service.Get("roleArn").Value(), serviceLinkedRole) {
		service.Drop("roleArn")
	}
}

// rewriteNetwork nests a playbook's flat network_configuration, and spells out its yes or no.
func rewriteNetwork(network *datafile.Node) {
	if !network.Is(datafile.Mapping) {
		return
	}
	if network.Get("subnets") != nil || network.Get("securityGroups") != nil || network.Get("assignPublicIp") != nil {
		vpc := *network
		vpc.Key = "awsvpcConfiguration"
		network.Children = []*datafile.Node{&vpc}
	}
	assign := network.Get("awsvpcConfiguration").Get("assignPublicIp")
	switch public, ok := assign.Bool(); {
	case ok && public:
		assign.Text = string(types.AssignPublicIpEnabled)
	case ok:
		assign.Text = string(types.AssignPublicIpDisabled)
	}
}
