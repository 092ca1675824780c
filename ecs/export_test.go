package ecs

import "github.com/aws/aws-sdk-go-v2/service/ecs/types"

// The pure core, for tests that need no server.
var (
	TaskDefinitionRules    = taskDefinitionRules
	ServiceRules           = serviceRules
	ClusterRules           = clusterRules
	ClusterInputOf         = (*ClusterSpec).createInput
	CompareTaskDefinitions = compareTaskDefinitions
	DefinitionOf           = (*TaskDefinitionSpec).definition
	SpecOf                 = func(d types.TaskDefinition) TaskDefinitionSpec { return specOf(&revision{TaskDefinition: &d}) }
	RegisterInputOf        = (*TaskDefinitionSpec).registerInput
	SettingsOf             = (*ServiceSpec).settings
	CreateInputOf          = (*ServiceSpec).createInput
)
