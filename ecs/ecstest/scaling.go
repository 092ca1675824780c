package ecstest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// scalingOperations are those of Application Auto Scaling.
var scalingOperations = map[string]operation{
	"RegisterScalableTarget":   {(*account).registerScalableTarget, unlimited},
	"DeregisterScalableTarget": {(*account).deregisterScalableTarget, unlimited},
	"DescribeScalableTargets":  {(*account).describeScalableTargets, unlimited},
	"PutScalingPolicy":         {(*account).putScalingPolicy, unlimited},
	"DeleteScalingPolicy":      {(*account).deleteScalingPolicy, unlimited},
	"DescribeScalingPolicies":  {(*account).describeScalingPolicies, unlimited},
	"PutScheduledAction":       {(*account).putScheduledAction, unlimited},
	"DeleteScheduledAction":    {(*account).deleteScheduledAction, unlimited},
	"DescribeScheduledActions": {(*account).describeScheduledActions, unlimited},
	"TagResource":              {(*account).tagTarget, unlimited},
	"UntagResource":            {(*account).untagTarget, unlimited},
	"ListTagsForResource":      {(*account).listTargetTags, unlimited},
}

// target is a service's scalable target.
type target struct {
	data, tags        object
	policies, actions map[string]object // by name
	staleReads        int               // descriptions still to miss the target
}

func validation(format string, args ...any) *Fault {
	return refusal("ValidationException", format, args...)
}

// target returns the registered target that a request names.
func (a *account) target(in object) (*target, *Fault) {
	if t := a.targets[in.text("ResourceId")]; t != nil {
		return t, nil
	}
	return nil, refusal("ObjectNotFoundException", "No scalable target registered for resource ID: %s", in.text("ResourceId"))
}

func (a *account) scalableService(in object) (*service, *Fault) {
	parts := strings.Split(in.text("ResourceId"), "/")
	if len(parts) != 3 || parts[0] != "service" || in.text("ServiceNamespace") != "ecs" || in.text("ScalableDimension") != "ecs:service:DesiredCount" {
		return nil, validation("Unsupported service namespace, resource type or scalable dimension")
	}
	s, fault := a.service(object{"cluster": parts[1], "service": parts[2]})
	if fault != nil {
		return nil, validation("ECS service doesn't exist: %s", in.text("ResourceId"))
	}
	return s, nil
}

func (a *account) registerScalableTarget(in object) (object, *Fault) {
	s, fault := a.scalableService(in)
	if fault != nil {
		return nil, fault
	}
	t, absent := a.target(in)
	if absent != nil {
		t = a.newTarget(in)
	}
	data := in.without("Tags", "RoleARN")
	data.child("SuspendedState").fill(t.data.child("SuspendedState"))
	data.fill(t.data)
	least, most := data.number("MinCapacity"), data.number("MaxCapacity")
	switch {
	case absent == nil && in.has("Tags"):
		return nil, validation("The scalable target that you tried to tag already exists. To update tags on an existing scalable target, use the TagResource API.")
	case in.has("Tags") && len(in.child("Tags")) == 0:
		return nil, validation("Tags cannot be empty")
	case !data.has("MinCapacity"):
		return nil, validation("Minimum capacity must be specified")
	case !data.has("MaxCapacity"):
		return nil, validation("Maximum capacity must be specified")
	case most < least:
		return nil, validation("Maximum capacity cannot be less than minimum capacity")
	}
	t.data, a.targets[in.text("ResourceId")] = data, t
	if count := s.data.number("desiredCount"); count < least || count > most {
		_, fault = a.updateService(object{"cluster": s.data["clusterArn"], "service": s.arn(), "desiredCount": min(max(count, least), most)})
	}
	return data.pick("ScalableTargetARN"), fault
}

func (a *account) newTarget(in object) *target {
	a.lastID++
	return &target{
		tags: in.child("Tags").clone(), policies: map[string]object{}, actions: map[string]object{}, staleReads: a.lag,
		data: object{
			"ScalableTargetARN": fmt.Sprintf("arn:aws:application-autoscaling:%s:%s:scalable-target/%036x", region, accountID, a.lastID),
			"RoleARN":           "arn:aws:iam::" + accountID + ":role/aws-service-role/ecs.application-autoscaling.amazonaws.com/AWSServiceRoleForApplicationAutoScaling_ECSService",
			"SuspendedState":    object{"DynamicScalingInSuspended": false, "DynamicScalingOutSuspended": false, "ScheduledScalingSuspended": false},
			"CreationTime":      a.now(),
		},
	}
}

func (a *account) deregisterScalableTarget(in object) (object, *Fault) {
	_, fault := a.target(in)
	delete(a.targets, in.text("ResourceId"))
	return object{}, fault
}

func (a *account) describeScalableTargets(in object) (object, *Fault) {
	found := map[string]object{}
	for id, t := range a.targets {
		switch {
		case in.has("ResourceIds") && !slices.Contains(in.texts("ResourceIds"), id):
		case t.staleReads > 0:
			t.staleReads--
		default:
			found[id] = t.data
		}
	}
	return scalingPage("ScalableTargets", found, in, 50)
}

// scalingPage returns one page of the items under key, in descending order of their names.
func scalingPage(key string, items map[string]object, in object, size int) (object, *Fault) {
	names := slices.Sorted(maps.Keys(items))
	slices.Reverse(names)
	listed, fault := page(key, names, object{"nextToken": in["NextToken"]}, size)
	if fault != nil {
		return nil, fault
	}
	shown := []object{}
	for _, name := range listed[key].([]string) {
		shown = append(shown, items[name])
	}
	if in.has("MaxResults") && in.number("MaxResults") < len(shown) { // cuts the list short, with no token
		return object{key: shown[:max(in.number("MaxResults"), 0)]}, nil
	}
	output := object{key: shown}
	output.fill(object{"NextToken": listed["nextToken"]})
	return output, nil
}

func (a *account) taggedTarget(in object) (*target, *Fault) {
	for _, t := range a.targets {
		if t.data.text("ScalableTargetARN") == in.text("ResourceARN") {
			return t, nil
		}
	}
	return &target{tags: object{}}, refusal("ResourceNotFoundException", "The resource %s does not exist.", in.text("ResourceARN"))
}

func (a *account) tagTarget(in object) (object, *Fault) {
	t, fault := a.taggedTarget(in)
	maps.Copy(t.tags, in.child("Tags"))
	return object{}, fault
}

func (a *account) untagTarget(in object) (object, *Fault) {
	t, fault := a.taggedTarget(in)
	t.tags = t.tags.without(in.texts("TagKeys")...)
	return object{}, fault
}

func (a *account) listTargetTags(in object) (object, *Fault) {
	t, fault := a.taggedTarget(in)
	return object{"Tags": t.tags}, fault
}

// targetOrEmpty is for the reads that answer with an empty list if the target is not registered.
func (a *account) targetOrEmpty(in object) *target {
	return cmp.Or(a.targets[in.text("ResourceId")], &target{})
}
