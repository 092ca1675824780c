package ecstest

import "cmp"

func isExpress(data object) bool { return data.text("resourceManagementType") == "ECS" }

// createExpressGatewayService makes the task definition and the service, but no load balancer or scaling policy.
func (a *account) createExpressGatewayService(in object) (object, *Fault) {
	c, fault := a.cluster(in)
	if fault != nil {
		return nil, fault
	}
	name := cmp.Or(in.text("serviceName"), "express")
	container := in.child("primaryContainer").pick("image", "environment", "secrets", "command")
	container["name"] = "Main"
	definition := object{
		"family": c.name() + "-" + name, "networkMode": "awsvpc", "cpu": "1024", "memory": "2048",
		"requiresCompatibilities": []any{"FARGATE"}, "containerDefinitions": []any{container},
	}
	definition.fill(in.pick("executionRoleArn"))
	if _, fault := a.registerTaskDefinition(definition); fault != nil {
		return nil, fault
	}
	created, fault := a.createService(object{
		"cluster": c.name(), "serviceName": name, "taskDefinition": definition.text("family"), "desiredCount": 1,
		"launchType": "FARGATE", "resourceManagementType": "ECS",
		"networkConfiguration": object{"awsvpcConfiguration": object{"subnets": []any{"subnet-default"}}},
	})
	return object{"service": created.child("service").pick("serviceArn", "serviceName")}, fault
}

// checkExpressUpdate refuses the settings that Express Mode owns.
func checkExpressUpdate(s *service, in object) *Fault {
	if isExpress(s.data) && (in.has("loadBalancers") || in.has("deploymentConfiguration")) {
		return invalidParameter("Cannot update this setting of a service with resource management type ECS; use UpdateExpressGatewayService.")
	}
	return nil
}
