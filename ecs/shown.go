package ecs

import (
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/ptr"
)

// shownValues holds the environment values and log options that a spec lets the diff show, by the path of their change.
type shownValues map[string]string

func (v shownValues) add(path string, values map[string]string, names []string) {
	for _, name := range names {
		if value, ok := values[name]; ok {
			v[path+"["+name+"]"] = value
		}
	}
}

// reveal fills in the changes whose values may be shown, and returns the same list.
func reveal(changes []ensure.Change, before, after shownValues) []ensure.Change {
	for i, change := range changes {
		was, wasShown := before[change.Path]
		now, isShown := after[change.Path]
		if change.Sensitive && wasShown == (change.Action != ensure.Created) && isShown == (change.Action != ensure.Removed) {
			changes[i].Before, changes[i].After, changes[i].Sensitive = was, now, false
		}
	}
	return changes
}

func (s *TaskDefinitionSpec) shownValues(containers []types.ContainerDefinition) shownValues {
	if len(s.ShowEnvironment)+len(s.ShowLogOptions) == 0 {
		return nil
	}
	shown := shownValues{}
	for _, container := range containers {
		// A name that is given twice has two changes with one path, so neither is shown.
		environment, repeated := map[string]string{}, []string{}
		for _, variable := range storedEnvironment(container.Environment) {
			name := ptr.Value(variable.Name)
			if _, seen := environment[name]; seen {
				repeated = append(repeated, name)
			}
			environment[name] = *variable.Value
		}
		for _, name := range repeated {
			delete(environment, name)
		}
		path := "containers[" + ptr.Value(container.Name) + "]"
		shown.add(path+".environment", environment, s.ShowEnvironment)
		shown.add(path+".logConfiguration.options", ptr.Value(container.LogConfiguration).Options, s.ShowLogOptions)
	}
	return shown
}

func (s *ServiceSpec) shownValues(u settings) shownValues {
	shown, log := shownValues{}, ptr.Value(u.ServiceConnectConfiguration).LogConfiguration
	shown.add("serviceConnectConfiguration.logConfiguration.options", ptr.Value(log).Options, s.ShowLogOptions)
	return shown
}
