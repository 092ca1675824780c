package ecs

import (
	"github.com/ensure/ensure/internal/datafile"
)

// ParseTaskDefinition reads a spec from JSON or YAML: the input of register-task-definition, the
// output of describe-task-definition or of the console, CloudFormation's properties, or the
// arguments of Ansible's ecs_taskdefinition.
//
// Keys match without regard to case and underscores. Numbers and strings are read as the field
// needs, with text kept as it was typed. UTF-16 and byte order marks are understood. Fields that
// only ECS writes are skipped; any other key that is unknown or repeated is [ensure.ErrInvalid],
// with its line. So is a file over 1 MiB, 32 levels or 100,000 values, with aliases expanded.
//
// Only the form is checked, so placeholders parse and can be filled in before
// [EnsureTaskDefinition] checks the meaning.
func ParseTaskDefinition(data []byte) (TaskDefinitionSpec, error) {
	return parse[TaskDefinitionSpec](data, "task definition")
}

// taskDefinitionForm is the datafile.Form of a TaskDefinitionSpec.
type taskDefinitionForm struct{}

func (taskDefinitionForm) Rewrite(d *datafile.Decoder, root *datafile.Node) (*datafile.Node, datafile.Dialect) {
	if inner := root.Get("taskDefinition"); inner.Is(datafile.Mapping) {
		root = unwrap(d, root, inner, inner)
	}
	response := root.Get("taskDefinitionArn") != nil
	if response {
		root.Drop("revision") // anywhere else it is a pin
	}
	root.Drop("taskDefinitionArn", "status", "compatibilities", "requiresAttributes",
		"registeredAt", "registeredBy", "deregisteredAt", "deleteRequestedAt")
	rewriteTags(d, root, response)

	dropState(d, root, "RemoveTaskDefinition")
	if launchType := root.Get("launch_type"); launchType.Is(datafile.Scalar) {
		launchType.Children = []*datafile.Node{new(*launchType)}
		launchType.Kind = datafile.List
	}
	if root.Get("network_mode").Value() == "default" { // the playbook's word for unset
		root.Get("network_mode").Kind = datafile.Null
	}
	whole := dialect()
	whole.EmptyIsUnset = true // as the spec is the whole definition, there is nothing to clear
	return root, whole
}
