package ecs

// The pure core, for tests that need no server.
var (
	TaskDefinitionRules    = taskDefinitionRules
	ServiceRules           = serviceRules
	CompareTaskDefinitions = compareTaskDefinitions
	DefinitionOf           = (*TaskDefinitionSpec).definition
	RegisterInputOf        = (*TaskDefinitionSpec).registerInput
	SettingsOf             = (*ServiceSpec).settings
	CreateInputOf          = (*ServiceSpec).createInput
)
